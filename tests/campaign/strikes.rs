//! Traffic, and everything that goes wrong under it. A kill or a freeze follows one message to a landmark
//! in its life and then waits a random time, since evenly spread moments would nearly all find an idle bridge.

use std::os::unix::process::ExitStatusExt;
use std::thread::sleep;
use std::time::Duration;

use testkit::eventually;
use testkit::fake::{Fault, Faults};
use testkit::process::{self, Signal};

use crate::round::{Round, comes_true};
use crate::script;
use crate::summary::{DISTURBANCES, KILLS, PHASES};

const POLL: Duration = Duration::from_millis(4);
/// A chat that is waiting out an earlier fault is not waited for any longer.
const POLLS_OF_A_CHAT: usize = 400;
const STALL: Duration = Duration::from_millis(150);
/// Past the 20 s that a call to a provider, and Codex's greeting, may take.
const LONG_FREEZE: Duration = Duration::from_secs(22);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Landmark {
    /// It was written while the bridge, or Codex, was starting again.
    Restart,
    Written,
    /// Codex has begun its turn, and is about to save it.
    Begun,
    Recorded,
    /// The bridge froze during the turn, and Codex finished it alone.
    CompletedUnseen,
    Completed,
    /// Its answer is on its way to a provider that stalls.
    Sending,
    Shown,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Victim {
    Bridge,
    Codex,
    Both,
}

#[derive(Clone, Copy)]
struct Target {
    id: usize,
    chat: usize,
}

impl Round {
    /// One kill, after whatever else the seed has in store.
    pub fn strike(&mut self) {
        // Order and repeats are at stake only where several things happen to one chat.
        if self.rng.bool() {
            self.busy_chat = self.rng.usize(..self.chats.len());
        }
        if self.rng.u8(..10) == 0 {
            self.freeze();
        }
        if self.rng.bool() {
            self.trouble_a_provider();
        }
        if self.rng.u8(..4) == 0 {
            let chat = self.rng.usize(..self.chats.len());
            self.write_in(chat);
        }
        use Victim::{Both, Bridge, Codex};
        let (victim, landmark) = (self.pick([Bridge, Bridge, Bridge, Codex, Codex, Both]), self.landmark());
        // Finding it takes longer than some phases last.
        let codex = (victim != Bridge).then(|| self.bridge.codex_pid());
        let target = self.follow_to(landmark);
        self.kill(victim, codex.map(|known| self.halt_codex(known)), target);
    }

    /// The bridge may have replaced the one that was `known`, as when its predecessor still held the thread.
    fn halt_codex(&self, known: u32) -> u32 {
        let mut candidates = [known].into_iter().chain(std::iter::repeat_with(|| self.bridge.codex_pid()));
        candidates.find(|pid| process::try_signal(*pid, Signal::STOP)).unwrap()
    }

    fn pick<T, const N: usize>(&mut self, choices: [T; N]) -> T {
        self.rng.choice(choices).unwrap()
    }

    fn landmark(&mut self) -> Landmark {
        use Landmark::{Begun, Completed, CompletedUnseen, Recorded, Restart, Sending, Shown, Written};
        self.pick([Restart, Restart, Written, Begun, Begun, Recorded, CompletedUnseen, Completed, Sending, Shown])
    }

    fn note(&mut self, what: &str) {
        self.diary.push(format!("{:.3} {what}", jiff::Timestamp::now()));
    }

    fn write(&mut self) -> Target {
        self.write_in(self.busy_chat)
    }

    fn write_in(&mut self, chat: usize) -> Target {
        self.messages += 1;
        let id = self.messages;
        let (said, text) = script::message(id, &mut self.rng, self.bridge.root());
        self.chats[chat].say(said, &text);
        self.note(&format!("m{id} written in {}", self.chats[chat].provider.terms().name));
        Target { id, chat }
    }

    /// Writes a message, and returns a random time after it has reached the landmark.
    fn follow_to(&mut self, landmark: Landmark) -> Target {
        match landmark {
            Landmark::Restart => {}
            Landmark::Written | Landmark::Begun => self.await_codex(),
            // So it is pushed while what the bridge has missed is still being read.
            _ => self.bridge.await_listening(),
        }
        let turns_before = self.record.turns_begun();
        let target @ Target { id, chat } = self.write();
        let provider = self.chats[chat].provider.clone();
        let (faults, route) = (&provider.host().faults, provider.terms().send_route);
        // A message that never gets there is for the checker to report.
        let mut reach = |is_completed: bool| {
            comes_true(POLL, || self.record.turn_of(id).is_some_and(|turn| turn.is_completed >= is_completed))
        };
        let while_chat =
            |holds: &dyn Fn() -> bool| (0..POLLS_OF_A_CHAT).take_while(|_| holds()).for_each(|_| sleep(POLL));
        match landmark {
            Landmark::Restart | Landmark::Written => {}
            Landmark::Begun => _ = comes_true(POLL, || self.record.turns_begun() > turns_before),
            Landmark::Recorded => _ = reach(false),
            Landmark::CompletedUnseen => {
                reach(false);
                process::signal(self.bridge.pid(), Signal::STOP);
                reach(true);
            }
            Landmark::Completed => _ = reach(true),
            Landmark::Sending | Landmark::Shown => {
                reach(false);
                faults.add(route, [Fault::Stall(STALL)]);
                self.summary.add(DISTURBANCES, "stalls", 1);
                reach(true);
                while_chat(&|| faults.is_planned_for(route));
                while_chat(&|| landmark == Landmark::Shown && !self.chats[chat].shows_answer_to(id));
            }
        }
        let longest = match landmark {
            Landmark::Restart => 600,
            Landmark::Shown => 300,
            Landmark::Written | Landmark::Completed | Landmark::Sending => 80,
            _ => 30,
        };
        // The early phases are the short ones.
        sleep(Duration::from_millis(longest).mul_f64(self.rng.f64().powi(2)));
        target
    }

    /// Until every earlier message has left the queue, and Codex can take the next at once.
    fn await_codex(&self) {
        self.bridge.await_listening();
        comes_true(POLL * 8, || {
            let health = self.bridge.get("/health/actors/session");
            health["state"] == "idle" && health["queue_depth"] == 0
        });
    }

    fn kill(&mut self, victim: Victim, codex: Option<u32>, Target { id, chat }: Target) {
        // A bridge that is spared stands still while its rows are read.
        let bridge = self.bridge.pid();
        process::signal(bridge, if victim == Victim::Codex { Signal::STOP } else { Signal::KILL });
        codex.into_iter().for_each(|codex| _ = process::try_signal(codex, Signal::KILL));
        let (turn, is_shown) = (self.record.turn_of(id).cloned(), self.chats[chat].shows_answer_to(id));
        let phase = self.ledger.phase(id, turn.as_ref(), is_shown);
        self.note(&format!("{victim:?} killed, with m{id} in phase {phase}"));
        self.summary.add(KILLS, format!("{victim:?}"), 1);
        self.summary.add(PHASES, phase, 1);
        match (victim, codex) {
            (Victim::Codex, Some(codex)) => {
                process::signal(bridge, Signal::CONT);
                eventually("Codex to be gone", || (!process::try_signal(codex, Signal::CONT)).then_some(()));
            }
            _ => {
                let status = self.bridge.await_exit();
                assert_eq!(status.signal(), Some(Signal::KILL.as_raw()), "the bridge ended by itself: {status}");
                if self.rng.bool() {
                    self.write();
                }
                self.bridge.spawn();
            }
        }
    }

    fn freeze(&mut self) {
        let landmark = self.landmark();
        self.follow_to(landmark);
        let (length, name) = match self.rng.u8(..10) {
            0 if self.may_freeze_long => (LONG_FREEZE, "freezes of 22 s"),
            _ => (Duration::from_millis(self.rng.u64(50..2500)), "freezes of up to 2.5 s"),
        };
        process::signal(self.bridge.pid(), Signal::STOP);
        self.note(&format!("frozen for {length:?} at {landmark:?}"));
        self.write();
        sleep(length);
        process::signal(self.bridge.pid(), Signal::CONT);
        self.summary.add(DISTURBANCES, name, 1);
    }

    fn trouble_a_provider(&mut self) {
        let provider = self.chats[self.busy_chat].provider.clone();
        if self.rng.bool() && self.chats[self.busy_chat].repeat(&mut self.rng) {
            self.summary.add(DISTURBANCES, "repeated events", 1);
        }
        let route = self.pick([provider.terms().send_route, Faults::ANY_ROUTE]);
        let (fault, name) = self.pick([
            (Fault::Stall(STALL * 4), "stalls"),
            (Fault::ResetAfterWrite, "resets"),
            (Fault::RateLimit(1), "rate limits"),
            (Fault::ServerError, "server errors"),
            (Fault::ErrorAfterWrite, "server errors"),
        ]);
        let count = self.pick([1, 1, 2, 3]);
        provider.host().faults.add(route, vec![fault; count]);
        self.note(&format!("{count} {name} planned for {route} of {}", provider.terms().name));
        self.summary.add(DISTURBANCES, name, count);
    }
}
