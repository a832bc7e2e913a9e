//! The bridge beside bare Codex and Hermes, in one run. `docs/performance.md` gives the method.

mod activity;
mod chart;
mod contenders;
mod context;
mod control;
mod desktop;
mod features;
mod hermes;
mod mcp;
mod report;
#[cfg(target_os = "linux")]
mod scale;
mod transports;

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use contenders::{Bare, Contender, Interface, Ours};
use hermes::Hermes;
use report::{median, milliseconds, table};
use testkit::codex;
use testkit::sendblue::Sendblue;
use testkit::slack::Slack;
use testkit::teams::Teams;
use testkit::whatsapp::WhatsApp;

const WARM_UP_ROUNDS: usize = 5;
const STARTS: usize = 15;
/// Hermes takes more starts in a row for a crash loop, and delays them.
const HERMES_STARTS: usize = 4;
/// Lets one contender finish its bookkeeping before the next is timed.
const PAUSE: Duration = Duration::from_millis(100);
const ISOLATED: &str = "ROUND_TRIP_ISOLATED";

/// What the owner writes, and what the model answers.
pub struct Exchange {
    pub prompt: String,
    pub answer: String,
    /// The answer's last words, by which its last chunk is known.
    pub end: String,
}

impl Exchange {
    fn short(round: usize) -> Self {
        Self::new(round, 20, 20)
    }

    fn long(round: usize) -> Self {
        Self::new(round, 3000, 20_000)
    }

    fn new(round: usize, prompt_chars: usize, answer_chars: usize) -> Self {
        let lines = |chars: usize| -> String {
            let line = |number| format!("Line {number} says `code`, **bold** and 🚀 in round {round}.\n");
            (0..).flat_map(|number: usize| line(number).chars().collect::<Vec<_>>()).take(chars).collect()
        };
        let end = format!("End{round}");
        Self {
            prompt: format!("Question {round}\n{}", lines(prompt_chars)),
            answer: format!("{}\n\n{end}", lines(answer_chars)),
            end,
        }
    }
}

/// `cargo bench -- NAME…` runs only the named sections.
const SECTIONS: &[(&str, fn())] = &[
    ("short", || chart::save(&round_trips("Short message and answer", 40, Exchange::short))),
    ("long", || drop(round_trips("3,000 characters in, 20,000 out", 12, Exchange::long))),
    ("start", starts),
    ("control", control::section),
    ("features", features::section),
    ("activity", activity::run),
    ("memory", context::routing),
    ("helpers", context::side_by_side),
    ("idle", transports::idle_memory),
    ("desktop", desktop::section),
    ("mcp", mcp::section),
    #[cfg(target_os = "linux")]
    ("stored", scale::stored),
    #[cfg(target_os = "linux")]
    ("soak", scale::soak),
    #[cfg(target_os = "linux")]
    ("cpu", scale::idle_cpu),
    #[cfg(target_os = "linux")]
    ("flood", scale::flood),
];

fn main() {
    let names: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for name in &names {
        assert!(SECTIONS.iter().any(|(known, _)| known == name), "there is no section named {name}");
    }
    isolate();
    #[cfg(target_os = "linux")]
    uncache_binary();
    let chosen = SECTIONS.iter().filter(|(name, _)| names.is_empty() || names.iter().any(|chosen| chosen == name));
    chosen.for_each(|(_, section)| section());
}

/// `BENCH_ROUNDS` shortens a trial run.
pub fn rounds(usual: usize) -> usize {
    std::env::var("BENCH_ROUNDS").map_or(usual, |rounds| rounds.parse().expect("a number in BENCH_ROUNDS"))
}

/// A file that was just written is cached in large blocks, whose unused pages count as resident too.
#[cfg(target_os = "linux")]
fn uncache_binary() {
    let binary = std::fs::File::open(env!("CARGO_BIN_EXE_codex-bridge")).unwrap();
    binary.sync_all().unwrap();
    rustix::fs::fadvise(&binary, 0, None, rustix::fs::Advice::DontNeed).unwrap();
}

/// Hermes looks up outside names when it starts, so the whole run gets a network of its own.
fn isolate() {
    if std::env::var_os(ISOLATED).is_some() {
        return;
    }
    codex::binary();
    hermes::binary();
    testkit::fetched("fetch-web-tools");
    testkit::python::interpreter();
    assert!(
        Command::new(codex::repository().join("scripts/require")).args(["ip", "chromium"]).status().unwrap().success()
    );
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--net", "sh", "-c", r#"ip link set lo up && exec "$0" "$@""#]);
    let error =
        command.arg(std::env::current_exe().unwrap()).args(std::env::args_os().skip(1)).env(ISOLATED, "1").exec();
    panic!("the benchmark needs Linux and its `unshare`: {error}");
}

fn everyone() -> Vec<Box<dyn Contender>> {
    let mut contenders: Vec<Box<dyn Contender>> = vec![Box::new(Bare::default())];
    contenders.extend(Interface::ALL.map(|interface| Box::new(Ours::new(interface)) as Box<dyn Contender>));
    contenders.push(Box::new(transports::Through::new("Bridge: Slack, Socket Mode", Slack::lenient())));
    contenders.push(Box::new(transports::Through::new("Bridge: Slack, Events API", Slack::lenient().with_webhook())));
    contenders.push(Box::new(transports::Through::new("Bridge: Sendblue", Sendblue::default())));
    contenders.push(Box::new(transports::Through::new("Bridge: Teams", Teams::default())));
    contenders.push(Box::new(transports::Through::new("Bridge: WhatsApp", WhatsApp::default())));
    contenders.push(Box::new(Hermes::default()));
    contenders
}

/// The contenders take turns, so that the machine's load and the thread's length are the same for all.
fn round_trips(title: &str, usual_rounds: usize, exchange: fn(usize) -> Exchange) -> Vec<(&'static str, f64)> {
    let mut contenders = everyone();
    for contender in &mut contenders {
        contender.start();
    }
    let mut times = vec![Vec::new(); contenders.len()];
    for round in 0..WARM_UP_ROUNDS + rounds(usual_rounds) {
        for (contender, times) in contenders.iter_mut().zip(&mut times) {
            std::thread::sleep(PAUSE);
            let time = contender.round_trip(&exchange(round));
            times.extend((round >= WARM_UP_ROUNDS).then_some(milliseconds(time)));
        }
    }
    let names = contenders.iter().map(|contender| contender.name());
    let medians: Vec<_> = names.zip(times.into_iter().map(median)).collect();
    table(&format!("{title}: warm round trip"), "ms", medians.clone());
    std::thread::sleep(Duration::from_secs(2));
    let memory = contenders.iter().map(|contender| (contender.name(), testkit::process::resident_mib(contender.pid())));
    table(&format!("{title}: own idle RSS afterwards"), "MiB", memory);
    medians
}

fn starts() {
    let mut contenders: [Box<dyn Contender>; 3] =
        [Box::new(Bare::default()), Box::new(Ours::new(Interface::Polling)), Box::new(Hermes::default())];
    let mut times = vec![Vec::new(); contenders.len()];
    // The first start of each makes its databases, and is left out.
    for round in 0..=rounds(STARTS) {
        let starting = if round <= HERMES_STARTS { contenders.len() } else { contenders.len() - 1 };
        for (contender, times) in contenders.iter_mut().zip(&mut times).take(starting) {
            std::thread::sleep(PAUSE);
            let time = contender.start();
            contender.stop();
            times.extend((round > 0).then_some(milliseconds(time)));
        }
    }
    let rows = contenders.iter().map(|contender| contender.name()).zip(times.into_iter().map(median));
    table("Start to first poll (bare Codex: to an open thread)", "ms", rows);
}
