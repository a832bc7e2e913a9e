//! One round: a fresh home, its kills, time to recover, and the verdict.

use std::fs;
use std::net::Ipv4Addr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use fastrand::Rng;
use testkit::bridge::Bridge;
use testkit::model::Model;
use testkit::process::{self, Signal};
use testkit::{PATIENCE, codex};
use tokio::net::TcpSocket;

use crate::checker::{Verdict, check};
use crate::evidence::Evidence;
use crate::ledger::Ledger;
use crate::owner::{self, Chat};
use crate::record::Record;
use crate::script;
use crate::summary::{MESSAGES, RECOVERIES, Summary, VIOLATIONS};

const SLOW_POLL: Duration = Duration::from_millis(250);

pub struct Plan {
    pub name: String,
    pub rng: Rng,
    pub kills: usize,
    pub has_webhooks: bool,
    pub may_freeze_long: bool,
}

pub struct Round {
    pub bridge: Bridge,
    pub chats: Vec<Chat>,
    pub record: Record,
    pub ledger: Ledger,
    pub rng: Rng,
    pub messages: usize,
    pub busy_chat: usize,
    pub may_freeze_long: bool,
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

pub fn play(Plan { name, rng, kills, has_webhooks, may_freeze_long }: Plan) -> Summary {
    let (_reservation, port) = reserve_port();
    let mut round = Round::start(rng, port, has_webhooks, may_freeze_long);
    let played = catch_unwind(AssertUnwindSafe(|| {
        (0..kills).for_each(|_| round.strike());
        round.settle();
        round.bridge.stop();
    }));
    let Round { mut bridge, chats, mut summary, diary, .. } = round;
    let mut breakdowns: Vec<_> =
        bridge.log().lines().filter(|line| line.contains("panicked")).map(Into::into).collect();
    if let Err(panic) = played {
        breakdowns.push(panic.downcast_ref::<String>().cloned().unwrap_or_else(|| "the round broke off".to_owned()));
        let _ = catch_unwind(AssertUnwindSafe(|| bridge.kill()));
    }
    let evidence = Evidence {
        survivors: end_survivors(&bridge),
        chats: chats.into_iter().map(|chat| chat.close(&mut breakdowns)).collect(),
        prompts: bridge.model.prompts(),
        turns: Record::of(&bridge.codex_home()).turns().to_vec(),
        breakdowns,
    };
    let verdict = check(&evidence);
    println!("{name}: {kills} kills, {} violations", verdict.violations.len());
    if !verdict.violations.is_empty() {
        verdict.violations.iter().for_each(|(violation, detail)| println!("  {violation:?}: {detail}"));
        println!("  kept in {}", keep(&name, &bridge, &evidence, &diary).display());
    }
    count(&verdict, &mut summary);
    summary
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
    fn start(rng: Rng, port: u16, has_webhooks: bool, may_freeze_long: bool) -> Self {
        let (mut bridge, chats) = (Bridge::new(env!("CARGO_BIN_EXE_codex-bridge")), owner::chats(port, has_webhooks));
        bridge.model = Model::improvising(script::answer);
        bridge.configure_codex(|config| config);
        chats.iter().for_each(|chat| bridge.add_settings(&chat.provider.settings()));
        // Under this name, a Codex that has lost its parent is still known as this round's.
        let link = bridge.root().join("codex-link");
        std::os::unix::fs::symlink(codex::binary(), &link).unwrap();
        bridge.set("codex.bin", link.to_str().unwrap()).set("bridge.port", &port.to_string());
        bridge.set("bridge.mode", "full").start();
        let (record, ledger) = (Record::of(&bridge.codex_home()), Ledger(bridge.home().join("state")));
        Self {
            bridge,
            chats,
            record,
            ledger,
            rng,
            messages: 0,
            busy_chat: 0,
            may_freeze_long,
            summary: Summary::default(),
            diary: Vec::new(),
        }
    }

    /// Leaves the bridge alone until it has no work left, or the chats have stood still for too long.
    fn settle(&self) {
        self.chats.iter().for_each(|chat| chat.provider.host().faults.clear());
        self.bridge.await_listening();
        let shown = || self.chats.iter().map(|chat| chat.provider.shown().len()).sum::<usize>();
        for _ in 0..5 {
            let before = shown();
            if comes_true(SLOW_POLL, || self.ledger.is_settled(self.messages)) || shown() == before {
                return;
            }
        }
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

fn count(verdict: &Verdict, summary: &mut Summary) {
    summary.add(MESSAGES, "answered", verdict.answered);
    summary.add(MESSAGES, "cut short in Codex's record, and the owner was told", verdict.reported_interrupted);
    summary.add(MESSAGES, "its answer was uncertain twice, and the owner was told", verdict.reported_undelivered);
    summary.add(RECOVERIES, "announced repeats", verdict.announced_repeats);
    verdict.violations.iter().for_each(|(violation, _)| summary.add(VIOLATIONS, format!("{violation:?}"), 1));
}
