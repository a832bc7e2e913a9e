//! The state of our running turn and its clocks. No I/O: the time comes as an argument.

use std::time::Duration;

use tokio::time::Instant;

use crate::model::ids::TurnId;
use crate::model::message::Conversation;
use crate::model::turn::{StopCause, Submission, TurnItem};

/// Chat apps show "typing" for about five seconds.
const TYPING_INTERVAL: Duration = Duration::from_secs(4);
/// A Codex that has not ended an interrupted turn by then is ended itself.
pub const STOP_DEADLINE: Duration = Duration::from_secs(3);
/// How soon a stop that could not be sent is tried again.
const STOP_RETRY: Duration = Duration::from_secs(1);
/// Shorter trouble with the model's provider is not worth a message.
const RECONNECTING_NOTICE_AFTER: Duration = Duration::from_secs(30);

pub struct Running {
    pub id: TurnId,
    /// The start, then any steers.
    pub submissions: Vec<Submission>,
    pub items: Vec<TurnItem>,
    /// Codex refuses to steer or interrupt a turn before it has announced it.
    pub has_begun: bool,
    /// On the shared server, until the receipt: a start on a busy thread is given the running turn's id.
    pub may_be_the_desks: bool,
    pub accepts_steers: bool,
    /// Codex has asked something in passing, so the conversation's messages are for this turn.
    pub is_wondering: bool,
    /// Whether it has run a command, a patch or a tool.
    pub has_acted: bool,
    /// The code of the problem that the owner last heard of, so that they hear of it once.
    pub told: Option<String>,
    stop: Option<Stop>,
    last_progress: Instant,
    typed_at: Option<Instant>,
    reconnecting: Option<Reconnecting>,
}

struct Stop {
    cause: StopCause,
    since: Instant,
    is_sent: bool,
}

struct Reconnecting {
    detail: String,
    since: Instant,
    is_told: bool,
}

#[derive(Debug, PartialEq)]
pub enum Due {
    Interrupt,
    /// The interrupt had no effect.
    Abandon,
    Typing,
    TellReconnecting(String),
}

impl Running {
    pub fn new(id: TurnId, start: Submission, now: Instant) -> Self {
        Self {
            id,
            submissions: vec![start],
            items: Vec::new(),
            has_begun: false,
            may_be_the_desks: false,
            accepts_steers: true,
            is_wondering: false,
            has_acted: false,
            told: None,
            stop: None,
            last_progress: now,
            typed_at: None,
            reconnecting: None,
        }
    }

    pub fn conversation(&self) -> &Conversation {
        &self.submissions[0].conversation
    }

    pub fn stop_cause(&self) -> Option<StopCause> {
        self.stop.as_ref().map(|stop| stop.cause)
    }

    pub fn can_steer(&self) -> bool {
        self.has_begun && self.accepts_steers && self.stop.is_none()
    }

    /// The first cause stands.
    pub fn stop(&mut self, cause: StopCause, now: Instant) {
        self.stop.get_or_insert(Stop { cause, since: now, is_sent: false });
    }

    /// The interrupt was not sent, so its deadline starts afresh with the next try.
    pub fn postpone_stop(&mut self, now: Instant) {
        if let Some(stop) = &mut self.stop {
            (stop.since, stop.is_sent) = (now + STOP_RETRY, false);
        }
    }

    pub fn progressed(&mut self, now: Instant) {
        self.last_progress = now;
        self.reconnecting = None;
    }

    pub fn reconnecting(&mut self, detail: String, now: Instant) {
        self.reconnecting.get_or_insert(Reconnecting { detail, since: now, is_told: false });
    }

    /// The next thing that the clocks call for; each is returned once.
    pub fn due(&mut self, now: Instant, waits_for_owner: bool, stall_timeout: Duration) -> Option<Due> {
        if waits_for_owner {
            self.last_progress = now;
        }
        if now - self.last_progress >= stall_timeout {
            self.stop(StopCause::Stalled(stall_timeout), now);
        }
        if let Some(stop) = &mut self.stop {
            if self.has_begun && now >= stop.since && !std::mem::replace(&mut stop.is_sent, true) {
                return Some(Due::Interrupt);
            }
            return (now - stop.since >= STOP_DEADLINE).then_some(Due::Abandon);
        }
        if let Some(trouble) = &mut self.reconnecting
            && now - trouble.since >= RECONNECTING_NOTICE_AFTER
            && !std::mem::replace(&mut trouble.is_told, true)
        {
            return Some(Due::TellReconnecting(trouble.detail.clone()));
        }
        if !waits_for_owner && self.typed_at.is_none_or(|at| now - at >= TYPING_INTERVAL) {
            self.typed_at = Some(now);
            return Some(Due::Typing);
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ids::{MessageKey, SessionId, SubmissionId, ThreadId};

    const STALL: Duration = Duration::from_secs(60);

    fn running(now: Instant) -> Running {
        let start = Submission {
            id: SubmissionId::random(),
            session: SessionId(1),
            thread: ThreadId("thread".into()),
            conversation: Conversation::of_caller(&MessageKey::of(&[])),
            after_turn: None,
            stop_requested: false,
        };
        Running::new(TurnId("turn".into()), start, now)
    }

    #[test]
    fn a_stop_waits_for_the_turn_to_begin_and_then_for_its_deadline() {
        let now = Instant::now();
        let mut turn = running(now);
        turn.stop(StopCause::Owner, now);
        assert_eq!(turn.due(now, false, STALL), None);
        turn.has_begun = true;
        assert_eq!(turn.due(now, false, STALL), Some(Due::Interrupt));
        assert_eq!(turn.due(now, false, STALL), None);
        assert_eq!(turn.due(now + STOP_DEADLINE, false, STALL), Some(Due::Abandon));
    }

    #[test]
    fn a_postponed_stop_is_tried_again_and_not_abandoned() {
        let now = Instant::now();
        let mut turn = running(now);
        turn.has_begun = true;
        turn.stop(StopCause::Owner, now);
        for tries in 0..10 {
            let now = now + STOP_RETRY * tries;
            assert_eq!(turn.due(now, false, STALL), Some(Due::Interrupt));
            turn.postpone_stop(now);
            assert_eq!(turn.due(now, false, STALL), None);
        }
    }

    #[test]
    fn reconnecting_is_told_once_and_is_no_progress() {
        let now = Instant::now();
        let mut turn = running(now);
        turn.has_begun = true;
        let mut seen = Vec::new();
        for second in 0..=STALL.as_secs() {
            let now = now + Duration::from_secs(second);
            turn.reconnecting("offline".into(), now);
            seen.extend(std::iter::from_fn(|| turn.due(now, false, STALL)).filter(|due| *due != Due::Typing));
        }
        assert_eq!(seen, [Due::TellReconnecting("offline".into()), Due::Interrupt]);
    }
}
