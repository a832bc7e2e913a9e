//! One round: a fresh home, its kills, time to recover, and the verdict.

use std::fs;
use std::net::Ipv4Addr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use fastrand::Rng;
use testkit::app::App;
use testkit::bridge::Bridge;
use testkit::model::Model;
use testkit::process::{self, Signal};
use testkit::{PATIENCE, codex};
use tokio::net::TcpSocket;

use crate::checker::{Verdict, check};
use crate::evidence::Evidence;
use crate::ledger::Ledger;
use crate::operator::Shift;
use crate::owner::{self, Chat};
use crate::record::Record;
use crate::requests::Requests;
use crate::script::{self, FAST_MODEL, Marks, USUAL_MODEL, Wish};
use crate::summary::{MESSAGES, ROUNDS, SEEN, Summary, VIOLATIONS};

const SLOW_POLL: Duration = Duration::from_millis(100);

pub struct Plan {
    pub name: String,
    pub seed: u64,
    pub kills: usize,
    pub has_webhooks: bool,
    pub is_reviewed: bool,
    /// With the desktop backend.
    pub is_at_the_desk: bool,
    pub may_freeze_long: bool,
}

pub struct Round {
    pub plan: Plan,
    pub bridge: Bridge,
    pub chats: Vec<Chat>,
    pub record: Record,
    pub ledger: Ledger,
    pub marks: Marks,
    pub requests: Requests,
    pub rng: Rng,
    pub messages: usize,
    pub busy_chat: usize,
    pub summary: Summary,
    /// What was done and when, to be read beside the bridge's log.
    pub diary: Vec<String>,
}

/// Whether `holds` came true within [`PATIENCE`].
pub fn comes_true(interval: Duration, mut holds: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    while !holds() {
        if began.elapsed() > PATIENCE {
            return false;
        }
        std::thread::sleep(interval);
    }
    true
}

pub fn play(plan: Plan) -> Summary {
    let (_reservation, port) = reserve_port();
    let (mut round, mut app) = Round::start(plan, port);
    let shift = Shift::begin(&round.bridge, &round.chats, round.plan.is_reviewed, round.rng.fork());
    let mut breakdowns = Vec::new();
    let has_played = goes_through(&mut breakdowns, || {
        (0..round.plan.kills).for_each(|_| round.strike());
        round.settle();
        // Its prompt shows which model the commands have left.
        round.write_in(round.busy_chat, Wish::Brief);
        round.settle();
    });
    let Round {
        plan: Plan { name, kills, is_reviewed, .. },
        mut bridge,
        chats,
        marks,
        requests,
        mut summary,
        diary,
        ..
    } = round;
    let mut account = shift.end().unwrap_or_else(|| {
        breakdowns.push("the API refused the operator".to_owned());
        Default::default()
    });
    if !(has_played && goes_through(&mut breakdowns, || bridge.stop())) {
        let _ = catch_unwind(AssertUnwindSafe(|| bridge.kill()));
    }
    goes_through(&mut breakdowns, || drop(app.take()));
    breakdowns.extend(bridge.log().lines().filter(|line| line.contains("panicked")).map(Into::into));
    let survivors = end_survivors(&bridge);
    let close = |chat: Chat| {
        let review = is_reviewed.then(|| account.reviews.remove(chat.provider.terms().name).unwrap_or_default());
        chat.close(review, &mut breakdowns)
    };
    let prompts = Vec::from_iter(bridge.model.requests().into_iter().filter(|it| it.tool_output().is_none()));
    let evidence = Evidence {
        chats: chats.into_iter().map(close).collect(),
        prompts: prompts.iter().map(|request| script::owners_words(request.prompt())).collect(),
        on_fast_model: prompts.iter().map(|request| request.0["model"] == FAST_MODEL).collect(),
        turns: Record::of(&bridge.codex_home()).turns().to_vec(),
        marks: marks.read(),
        approvals: [requests.approvals, account.approvals].concat(),
        survivors,
        breakdowns,
    };
    let verdict = check(&evidence);
    println!("{name}: {kills} kills, {} violations", verdict.violations.len());
    if !verdict.violations.is_empty() {
        verdict.violations.iter().for_each(|(violation, detail)| println!("  {violation:?}: {detail}"));
        println!("  kept in {}", keep(&name, &bridge, &evidence, &diary).display());
    }
    count(&evidence, &verdict, &mut summary);
    summary.absorb(account.summary);
    summary
}

/// A panic becomes a breakdown, so that the evidence is still gathered.
fn goes_through(breakdowns: &mut Vec<String>, work: impl FnOnce()) -> bool {
    let Err(panic) = catch_unwind(AssertUnwindSafe(work)) else { return true };
    breakdowns.push(panic.downcast_ref::<String>().cloned().unwrap_or_else(|| "the round broke off".to_owned()));
    false
}

/// Providers post to one port through every restart. A socket that is bound and never listens keeps the
/// system from giving it to anything else, and still lets the bridge bind it on loopback.
fn reserve_port() -> (TcpSocket, u16) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).and_then(|()| socket.bind((Ipv4Addr::UNSPECIFIED, 0).into())).unwrap();
    let port = socket.local_addr().unwrap().port();
    (socket, port)
}

impl Round {
    fn start(plan: Plan, port: u16) -> (Self, Option<App>) {
        let (mut bridge, chats) =
            (Bridge::new(env!("CARGO_BIN_EXE_codex-bridge")), owner::chats(port, plan.has_webhooks));
        bridge.model = Model::improvising(script::answer);
        bridge.configure_codex(|config| config);
        chats.iter().for_each(|chat| bridge.add_settings(&chat.provider.settings()));
        // Under this name, a Codex that has lost its parent is still known as this round's.
        let link = bridge.root().join("codex-link");
        std::os::unix::fs::symlink(codex::binary(), &link).unwrap();
        bridge.set("codex.bin", link.to_str().unwrap()).set("bridge.port", &port.to_string());
        let app = plan.is_at_the_desk.then(|| App::start(&mut bridge));
        if app.is_none() {
            bridge.set("codex.model", USUAL_MODEL).set("codex.fast_model", FAST_MODEL);
            bridge.set("codex.model_from_chat", "true");
        }
        let mode = if plan.is_reviewed { "review" } else { "full" };
        bridge.set("bridge.mode", mode).start();
        let (mut summary, mut rng) = (Summary::default(), Rng::with_seed(plan.seed));
        summary.add(ROUNDS, format!("{mode} mode, {}", if app.is_some() { "desktop app" } else { "app-server" }), 1);
        let round = Self {
            record: Record::of(&bridge.codex_home()),
            ledger: Ledger(bridge.home().join("state")),
            marks: Marks::of(&bridge),
            requests: Requests::new(rng.fork()),
            rng,
            plan,
            bridge,
            chats,
            messages: 0,
            busy_chat: 0,
            summary,
            diary: Vec::new(),
        };
        (round, app)
    }

    pub fn note(&mut self, what: &str) {
        self.diary.push(format!("{:.3} {what}", jiff::Timestamp::now()));
    }

    /// Leaves the bridge alone until it has no work left, or the chats have stood still for too long.
    fn settle(&mut self) {
        self.chats.iter().for_each(|chat| chat.provider.host().faults.clear());
        self.bridge.await_listening();
        let shown = |round: &Self| round.chats.iter().map(|chat| chat.provider.shown().len()).sum::<usize>();
        for _ in 0..5 {
            let before = shown(self);
            if comes_true(SLOW_POLL, || self.is_settled()) || shown(self) == before {
                return;
            }
        }
    }

    fn is_settled(&mut self) -> bool {
        let events = self.chats.iter().map(Chat::events_sent).sum();
        let is_idle = self.ledger.is_settled(events, self.plan.is_reviewed);
        // In this order, since the bridge's last text may be a request.
        !self.answer_requests() && is_idle
    }
}

/// The command lines of the round's processes that do not end by themselves.
fn end_survivors(bridge: &Bridge) -> Vec<String> {
    if comes_true(SLOW_POLL, || process::naming(bridge.root()).is_empty()) {
        return Vec::new();
    }
    let survivors = process::naming(bridge.root());
    survivors.iter().for_each(|(pid, _)| _ = process::try_signal(*pid, Signal::KILL));
    survivors.into_iter().map(|(_, command)| command).collect()
}

fn keep(name: &str, bridge: &Bridge, evidence: &Evidence, diary: &[String]) -> PathBuf {
    let folder = codex::repository().join("target/campaign").join(name);
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).and_then(|()| fs::rename(bridge.root(), &folder)).unwrap();
    fs::write(folder.join("evidence.json"), serde_json::to_string_pretty(evidence).unwrap()).unwrap();
    fs::write(folder.join("strikes"), diary.join("\n")).unwrap();
    folder
}

fn count(evidence: &Evidence, verdict: &Verdict, summary: &mut Summary) {
    summary.add(MESSAGES, "answered", verdict.answered);
    summary.add(MESSAGES, "answered, and the operator discarded the answer", verdict.withheld);
    summary.add(MESSAGES, "cut short in Codex's record, and the owner was told", verdict.reported_interrupted);
    summary.add(MESSAGES, "its answer was uncertain twice, and the owner was told", verdict.reported_undelivered);
    summary.add(SEEN, "announced repeats", verdict.announced_repeats);
    summary.add(SEEN, "messages run again by /retry", verdict.retried.len());
    summary.add(SEEN, "approved commands that ran", evidence.marks.len());
    let pictures = evidence.prompts.iter().map(|prompt| prompt.matches(" picture").count());
    summary.add(SEEN, "pictures that reached the model", pictures.sum());
    verdict.violations.iter().for_each(|(violation, _)| summary.add(VIOLATIONS, format!("{violation:?}"), 1));
}
