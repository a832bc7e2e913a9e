//! Ways to reach Codex, behind one interface. Nothing here knows about chats.

pub mod app;
pub mod catalog;
mod images;
pub mod rollout;
mod server;
mod turn_error;

use async_trait::async_trait;

pub use self::server::pool;
use crate::model::approval::{ApprovalRequest, Decision};
use crate::model::ids::{RequestId, SubmissionId, TurnId};
use crate::model::problem::Problem;
use crate::model::turn::{Submission, ThreadRecord, TurnEnd, TurnItem, TurnRecord};
use crate::prompt::Prompt;
use crate::settings::{CodexSettings, Home, Secrets};

/// The code with which [`Thread::find`] fails while Codex may still be working on the submission.
pub const UNFINISHED: &str = "turn_unfinished";

pub fn backend(home: &Home, settings: &CodexSettings, secrets: &Secrets) -> Box<dyn Backend> {
    match &settings.app {
        Some(app) => Box::new(app::AppBackend { settings: app.clone(), home: home.clone() }),
        None => Box::new(server::ServerBackend {
            settings: settings.clone(),
            secrets: secrets.clone(),
            images: home.generated_images(),
        }),
    }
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
    /// The backend turned down a question that it cannot put to the owner.
    QuestionDeclined(String),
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

#[async_trait(?Send)]
pub trait Backend {
    /// Resumes `stored`, or starts a thread if there is none or Codex no longer has it. Fails
    /// unless the thread is ready to run turns under the owner's own configuration.
    async fn open(&self, stored: Option<&ThreadRecord>) -> Result<Box<dyn Thread>, Problem>;
}

/// A live connection to one thread. Dropping it ends whatever it started.
#[async_trait(?Send)]
pub trait Thread {
    fn record(&self) -> &ThreadRecord;

    /// The finished turn that holds the submission. `None` is proof that Codex never saved it.
    async fn find(&self, submission: &Submission) -> Result<Option<TurnRecord>, Failure>;

    /// Whether turns run on without the bridge. If so, an open submission may need [`Self::rejoin`].
    fn outlives_bridge(&self) -> bool {
        false
    }

    /// After [`UNFINISHED`]: the turn that took the submission, whose events are yet to come.
    /// `Refused` means that there is no telling whether Codex got it.
    async fn rejoin(&mut self, _submission: &Submission) -> Result<TurnId, Failure> {
        Err(Failure::Refused(Problem::new(UNFINISHED, "The turn cannot be rejoined.", "Check Codex.")))
    }

    /// Fails if a start or steer would now, so that messages are not claimed in vain.
    async fn prepare(&mut self, _is_steer: bool) -> Result<(), Failure> {
        Ok(())
    }

    /// Success does not mean saved: the receipt is a later [`TurnItem::Input`].
    async fn start(&mut self, id: &SubmissionId, prompt: &Prompt) -> Result<TurnId, Failure>;

    async fn steer(&mut self, turn: &TurnId, id: &SubmissionId, prompt: &Prompt) -> Result<(), Failure>;

    async fn interrupt(&mut self, turn: &TurnId) -> Result<(), Failure>;

    /// Ends the commands and subagents that outlive an interrupted turn.
    async fn end_leftovers(&mut self) -> Result<(), Failure>;

    fn decide(&mut self, request: &RequestId, decision: Decision);

    /// Safe to cancel. An error means that the connection is gone.
    async fn next_event(&mut self) -> Result<Event, Problem>;

    /// Gives Codex a moment to record its state before it is ended.
    async fn close(self: Box<Self>);
}
