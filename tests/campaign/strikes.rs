//! Traffic, and everything that goes wrong under it. A kill or a freeze follows one message to a landmark
//! in its life and then waits a random time, since evenly spread moments would nearly all find an idle bridge.

use std::os::unix::process::ExitStatusExt;
use std::thread::sleep;
use std::time::{Duration, Instant};

use testkit::eventually;
use testkit::fake::{Fault, Faults};
use testkit::process::{self, Signal};

use crate::round::{Round, comes_true};
use crate::script::{self, Wish};
use crate::summary::{COMMANDS, DISTURBANCES, KILLS, PHASES, SEEN};

const POLL: Duration = Duration::from_millis(4);
const OWNERS_POLL: Duration = Duration::from_millis(30);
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
    /// Its command waits for approval, and the owner puts off the answer.
    Asked,
    /// The owner has just answered.
    Decided,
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
            let wish = self.wish();
            self.write_in(chat, wish);
        }
        use Victim::{Both, Bridge, Codex};
        let victim =
            if self.plan.is_at_the_desk { Bridge } else { self.pick([Bridge, Bridge, Bridge, Codex, Codex, Both]) };
        let landmark = self.landmark();
        // Finding it takes longer than some phases last.
        let codex = (victim != Bridge).then(|| self.bridge.codex_pid());
        let target = self.follow_to(landmark);
        self.kill(victim, codex.map(|known| self.halt_codex(known)), target);
        self.stop_putting_off(victim != Codex);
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
        use Landmark::{Asked, Begun, Completed, CompletedUnseen, Decided, Recorded, Restart, Sending, Shown, Written};
        if !self.plan.is_at_the_desk && self.rng.u8(..6) == 0 {
            return self.pick([Asked, Decided]);
        }
        self.pick([Restart, Restart, Written, Begun, Begun, Recorded, CompletedUnseen, Completed, Sending, Shown])
    }

    /// The desktop app takes its approvals itself.
    fn wish(&mut self) -> Wish {
        Wish::random(&mut self.rng, !self.plan.is_at_the_desk)
    }

    fn write(&mut self) {
        let wish = self.wish();
        self.write_in(self.busy_chat, wish);
    }

    /// Gives the message's number.
    pub fn write_in(&mut self, chat: usize, wish: Wish) -> usize {
        self.messages += 1;
        let (said, text) = script::message(self.messages, wish, self.bridge.root());
        self.chats[chat].say(said, &text);
        self.requests.expected_in.extend((wish == Wish::Mark).then_some(chat));
        self.note(&format!("m{} written in {}", said.id, self.chats[chat].provider.terms().name));
        said.id
    }

    /// Now and then a chat command or a picture, for the strike to find on its way in.
    fn add_something(&mut self) {
        let chat = self.busy_chat;
        let name = self.chats[chat].provider.terms().name;
        match self.rng.u8(..8) {
            0..3 => {
                let command =
                    if self.plan.is_at_the_desk { "/help" } else { self.pick(["/help", "/retry", "/retry", "/spark"]) };
                self.chats[chat].command(command);
                self.note(&format!("{command} written in {name}"));
                self.summary.add(COMMANDS, command, 1);
            }
            3 if !self.chats[chat].has_picture() => {
                if self.rng.bool() {
                    self.plan_faults(Faults::ANY_ROUTE);
                }
                self.messages += 1;
                let (said, png) = script::picture(self.messages);
                self.chats[chat].send_picture(said, &png);
                self.note(&format!("m{}, a picture, sent in {name}", said.id));
            }
            _ => {}
        }
    }

    /// The owner goes on answering requests meanwhile. A wait that runs out is for the checker to explain.
    fn wait(&mut self, interval: Duration, mut is_over: impl FnMut(&mut Self) -> bool) {
        let mut looked_at = Instant::now();
        let has_ended = comes_true(interval, || {
            if looked_at.elapsed() > OWNERS_POLL {
                self.answer_requests();
                looked_at = Instant::now();
            }
            is_over(self)
        });
        if !has_ended {
            self.note("gave up waiting");
            self.summary.add(SEEN, "landmarks not reached within a minute", 1);
        }
    }

    fn await_turn(&mut self, message: usize, is_completed: bool) {
        self.wait(POLL, |round| round.has_turn(message, is_completed));
    }

    fn has_turn(&mut self, message: usize, is_completed: bool) -> bool {
        self.record.turn_of(message).is_some_and(|turn| turn.is_completed >= is_completed)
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
        let wish = if matches!(landmark, Landmark::Asked | Landmark::Decided) { Wish::Mark } else { self.wish() };
        let (id, chat) = (self.write_in(self.busy_chat, wish), self.busy_chat);
        let provider = self.chats[chat].provider.clone();
        let (faults, route) = (&provider.host().faults, provider.terms().send_route);
        let while_chat =
            |holds: &dyn Fn() -> bool| (0..POLLS_OF_A_CHAT).take_while(|_| holds()).for_each(|_| sleep(POLL));
        match landmark {
            Landmark::Restart | Landmark::Written => {}
            Landmark::Begun => self.wait(POLL, |round| round.record.turns_begun() > turns_before),
            Landmark::Recorded => self.await_turn(id, false),
            Landmark::Asked | Landmark::Decided => {
                self.requests.put_off = (landmark == Landmark::Asked).then_some(id);
                // The operator may answer it, and then the chat never shows it.
                self.wait(POLL, |round| round.requests.seen.contains_key(&id) || round.has_turn(id, true));
            }
            Landmark::CompletedUnseen => {
                self.await_turn(id, false);
                // No approval gets through a frozen bridge.
                if self.record.turn_of(id).is_some_and(|turn| !script::needs_approval(&turn.prompt)) {
                    process::signal(self.bridge.pid(), Signal::STOP);
                }
                self.await_turn(id, true);
            }
            Landmark::Completed => self.await_turn(id, true),
            Landmark::Sending | Landmark::Shown => {
                self.await_turn(id, false);
                faults.add(route, [Fault::Stall(STALL)]);
                self.summary.add(DISTURBANCES, "stalls", 1);
                self.await_turn(id, true);
                while_chat(&|| faults.is_planned_for(route));
                while_chat(&|| landmark == Landmark::Shown && !self.chats[chat].shows_answer_to(id));
            }
        }
        self.add_something();
        let longest = match landmark {
            Landmark::Restart => 600,
            Landmark::Decided | Landmark::Shown => 300,
            Landmark::Written | Landmark::Completed | Landmark::Sending => 80,
            _ => 30,
        };
        // The early phases are the short ones.
        sleep(Duration::from_millis(longest).mul_f64(self.rng.f64().powi(2)));
        Target { id, chat }
    }

    /// Until every earlier message has left the queue, and Codex can take the next at once.
    fn await_codex(&mut self) {
        self.bridge.await_listening();
        self.wait(POLL * 8, |round| {
            let health = round.bridge.get("/health/actors/session");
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
            0 if self.plan.may_freeze_long => (LONG_FREEZE, "freezes of 22 s"),
            _ => (Duration::from_millis(self.rng.u64(50..2500)), "freezes of up to 2.5 s"),
        };
        process::signal(self.bridge.pid(), Signal::STOP);
        self.note(&format!("frozen for {length:?} at {landmark:?}"));
        self.write();
        sleep(length);
        process::signal(self.bridge.pid(), Signal::CONT);
        self.summary.add(DISTURBANCES, name, 1);
        self.stop_putting_off(false);
    }

    fn trouble_a_provider(&mut self) {
        let provider = self.chats[self.busy_chat].provider.clone();
        if self.rng.bool() && self.chats[self.busy_chat].repeat(&mut self.rng) {
            self.summary.add(DISTURBANCES, "repeated events", 1);
        }
        let route = self.pick([provider.terms().send_route, Faults::ANY_ROUTE]);
        self.plan_faults(route);
    }

    fn plan_faults(&mut self, route: &str) {
        let provider = self.chats[self.busy_chat].provider.clone();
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
