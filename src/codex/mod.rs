//! Ways to reach Codex, behind one interface. Nothing here knows about chats.

pub mod app;
pub mod catalog;
mod config;
mod envelope;
mod feed;
mod images;
pub mod mirror;
pub mod rollout;
mod server;
mod turn_error;

use async_trait::async_trait;
use jiff::Timestamp;

pub use self::server::pool;
use crate::model::approval::{ApprovalRequest, Verdict};
use crate::model::ids::{RequestId, SubmissionId, ThreadId, TurnId};
use crate::model::problem::Problem;
use crate::model::readings::Reading;
use crate::model::session::SessionRecord;
use crate::model::tuning::{ListedModel, Tuning};
use crate::model::turn::{Submission, ThreadRecord, TurnEnd, TurnItem, TurnRecord};
use crate::prompt::Prompt;
use crate::settings::{CodexSettings, Home, Secrets};

/// The code with which [`Thread::find`] fails while Codex may still be working on the submission.
pub const UNFINISHED: &str = "turn_unfinished";

/// The code with which a steer or an interrupt is refused for coming too late.
pub const TURN_OVER: &str = "turn_over";

/// The code with which a connection gives way to a fresh one, though nothing is wrong.
pub const RECONNECT: &str = "reconnect";

pub fn reconnect() -> Problem {
    Problem::new(RECONNECT, "The connection to Codex is being renewed.", "Wait a moment.")
}

fn turn_is_over() -> Problem {
    Problem::new(TURN_OVER, "The turn has ended.", "The message runs as a turn of its own.")
}

pub fn backend(home: &Home, settings: &CodexSettings, secrets: &Secrets) -> Box<dyn Backend> {
    match &settings.app {
        Some(app) => Box::new(app::AppBackend { settings: app.clone(), home: home.clone() }),
        None => Box::new(server::ServerBackend::new(home, settings, secrets)),
    }
}

/// How a thread is reached, which decides what can be done with it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    /// On our own Codex child. Its turns end with the bridge.
    Child,
    /// On the server that Codex shares with the terminal.
    SharedServer,
    /// Only read, from its rollout.
    Mirror,
    App,
}

#[derive(Debug)]
pub enum Failure {
    /// Codex said no, and the connection is still good.
    Refused(Problem),
    /// Certainly nothing was done, and the cause may pass: a draft in the app's composer, say.
    NotNow(Problem),
    /// The connection is gone, and the call may or may not have taken effect.
    Lost(Problem),
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        let (Failure::Refused(problem) | Failure::NotNow(problem) | Failure::Lost(problem)) = failure;
        problem
    }
}

#[derive(Debug, PartialEq)]
pub enum Event {
    /// From now on the turn can be steered and interrupted.
    TurnStarted(TurnId),
    Item(TurnId, TurnItem),
    TurnEnded(TurnId, TurnEnd),
    /// Something happened that shows that work goes on.
    Progress,
    /// Codex is retrying its model, which is not progress.
    Reconnecting(String),
    ApprovalRequested(RequestId, ApprovalRequest),
    /// The request was answered or withdrawn.
    RequestClosed(RequestId),
    /// A question that a chat cannot take, and whether it was declined or left for the desk.
    QuestionUnfit {
        question: String,
        is_declined: bool,
    },
    /// Codex asked something in passing and goes on; an answer has to be steered in.
    Wondering(TurnId),
    Reading(Reading),
    /// The turn goes on, but the owner should know this.
    Warning(Problem),
    /// Something that only the owner can mend, at the desk, has come up or is over.
    Hindered(Option<Hindrance>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Hindrance {
    pub problem: Problem,
    /// Codex itself waits for the owner, so deadlines stand still.
    pub pauses_turn: bool,
}

pub struct Opening {
    pub thread: Box<dyn Thread>,
    /// What the thread runs with, where that is known.
    pub tuning: Option<Tuning>,
    /// Empty unless the chat may choose among them.
    pub models: Vec<ListedModel>,
}

impl Opening {
    fn of(thread: impl Thread + 'static) -> Self {
        Self { thread: Box::new(thread), tuning: None, models: Vec::new() }
    }
}

#[async_trait(?Send)]
pub trait Backend {
    /// Resumes the session's thread, or starts one if there is none or Codex no longer has it.
    /// Without `wants_turn`, an attached thread is never taken from the desk.
    async fn open(&self, session: &SessionRecord, wants_turn: bool) -> Result<Opening, Problem>;

    /// The latest turns of an attached thread that have ended since a time, whoever ran them.
    async fn turns_since(&self, _thread: &ThreadId, _time: Timestamp) -> Result<Vec<TurnRecord>, Problem> {
        Ok(Vec::new())
    }
}

/// A live connection to one thread. Dropping it ends whatever it started.
#[async_trait(?Send)]
pub trait Thread {
    fn record(&self) -> &ThreadRecord;

    /// The finished turn that holds the submission. `None` is proof that Codex never saved it.
    async fn find(&self, submission: &Submission) -> Result<Option<TurnRecord>, Failure>;

    /// Unless it is [`Reach::Child`], an open submission may need [`Self::rejoin`].
    fn reach(&self) -> Reach;

    /// After [`UNFINISHED`]: the turn that took the submission, whose events are yet to come.
    /// `Refused` means that there is no telling whether Codex got it, and `NotNow` that the running
    /// turn, which is not ours so far, will tell by a receipt or by its end.
    async fn rejoin(&mut self, _submission: &Submission) -> Result<TurnId, Failure> {
        Err(Failure::Refused(Problem::new(UNFINISHED, "The turn cannot be rejoined.", "Check Codex.")))
    }

    /// Fails if a start or steer would now, so that messages are not claimed in vain.
    async fn prepare(&mut self, _is_steer: bool) -> Result<(), Failure> {
        Ok(())
    }

    /// Success does not mean saved: the receipt is a later [`TurnItem::Receipt`].
    async fn start(&mut self, id: &SubmissionId, prompt: &Prompt, tuning: Option<&Tuning>) -> Result<TurnId, Failure>;

    async fn steer(&mut self, turn: &TurnId, id: &SubmissionId, prompt: &Prompt) -> Result<(), Failure>;

    async fn interrupt(&mut self, turn: &TurnId) -> Result<(), Failure>;

    /// Runs as a turn that is not ours.
    async fn compact(&mut self) -> Result<(), Failure> {
        Err(Failure::Refused(Problem::new("not_supported", "It cannot be compacted from here.", "Do it at the desk.")))
    }

    /// Whether commands or subagents still run between turns.
    async fn has_leftovers(&self) -> Result<bool, Failure> {
        Ok(false)
    }

    /// Ends the commands and subagents that outlive an interrupted turn, where that is ours to do.
    async fn end_leftovers(&mut self) -> Result<(), Failure> {
        Ok(())
    }

    /// Only a backend that passes on requests is ever given a verdict.
    fn decide(&mut self, _request: &RequestId, _verdict: &Verdict) {}

    /// Safe to cancel. An error means that the connection is gone.
    async fn next_event(&mut self) -> Result<Event, Problem>;

    /// Gives Codex a moment to record its state before it is ended.
    async fn close(self: Box<Self>) {}
}
