//! Ways to reach Codex, behind one interface. Nothing here knows about chats.

mod server;

use async_trait::async_trait;

use crate::model::approval::{ApprovalRequest, Decision};
use crate::model::ids::{RequestId, SubmissionId, TurnId};
use crate::model::problem::Problem;
use crate::model::turn::{Submission, ThreadRecord, TurnEnd, TurnItem, TurnRecord};
use crate::prompt::Prompt;
use crate::settings::codex::BackendKind;
use crate::settings::{CodexSettings, Secrets};

pub fn backend(settings: &CodexSettings, secrets: &Secrets) -> Box<dyn Backend> {
    match settings.backend {
        BackendKind::Server => Box::new(server::ServerBackend { settings: settings.clone(), secrets: secrets.clone() }),
    }
}

#[derive(Debug)]
pub enum Failure {
    /// Codex said no, and the connection is still good.
    Refused(Problem),
    /// The connection is gone, and the call may or may not have taken effect.
    Lost(Problem),
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        let (Failure::Refused(problem) | Failure::Lost(problem)) = failure;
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

    /// Success does not mean saved: the receipt is a later [`TurnItem::Input`].
    async fn start(&self, id: &SubmissionId, prompt: &Prompt) -> Result<TurnId, Failure>;

    async fn steer(&self, turn: &TurnId, id: &SubmissionId, prompt: &Prompt) -> Result<(), Failure>;

    async fn interrupt(&self, turn: &TurnId) -> Result<(), Failure>;

    /// Ends the commands and subagents that outlive an interrupted turn.
    async fn end_leftovers(&mut self) -> Result<(), Failure>;

    fn decide(&mut self, request: &RequestId, decision: Decision);

    /// Safe to cancel. An error means that the connection is gone.
    async fn next_event(&mut self) -> Result<Event, Problem>;

    /// Gives Codex a moment to record its state before it is ended.
    async fn close(self: Box<Self>);
}
