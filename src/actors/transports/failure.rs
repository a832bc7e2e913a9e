//! A failed call to a provider, and what it means for a send, a download or a health check.

use std::time::Duration;

use awc::http::StatusCode;

use super::receiving::Setback;
use crate::model::delivery::SendOutcome;
use crate::model::media::FetchError;
use crate::model::problem::Problem;
use crate::net::CallError;

#[derive(Debug)]
pub struct Failure {
    pub problem: Problem,
    pub verdict: Verdict,
}

/// Each stands for the [`SendOutcome`] of its name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    NotSent(Option<Duration>),
    Unfit,
    Refused,
    WindowClosed,
    Uncertain,
}

impl Verdict {
    /// What HTTP alone says of a call that did not succeed. A reply outlasts bad credentials, and goes
    /// out once they are mended.
    pub fn of_status(status: u16, retry_after: Option<Duration>) -> Self {
        match status {
            401 | 429 => Self::NotSent(retry_after),
            408 | 500.. => Self::Uncertain,
            _ => Self::Refused,
        }
    }

    pub fn because(self, code: &str, message: impl Into<String>, fix: impl Into<String>) -> Failure {
        Failure { problem: Problem::new(code, message, fix), verdict: self }
    }
}

impl Failure {
    pub fn unanswered(provider: &str, error: &CallError) -> Self {
        let verdict = match error {
            CallError::NotSent(_) => Verdict::NotSent(None),
            CallError::Uncertain(_) => Verdict::Uncertain,
        };
        Self { problem: error.problem(provider), verdict }
    }

    /// The answer does not say whether the call took effect.
    pub fn unusable(provider: &str, status: StatusCode) -> Self {
        Self::unanswered(provider, &CallError::Uncertain(format!("HTTP {status} without a usable answer")))
    }

    /// `key` is the setting that binds the conversation.
    pub fn chat_changed(key: &str) -> Self {
        let message = "The reply is for a chat that is no longer the bound one.";
        Verdict::Refused.because("chat_changed", message, format!("Discard it, or restore `{key}`."))
    }

    pub fn too_long() -> Self {
        Verdict::Unfit.because("too_long", "With its marks, the message is too long.", "It is sent in parts.")
    }

    /// For a call that shows nothing in the chat, and so is safe to repeat.
    pub fn harmless(self) -> Self {
        match self.verdict {
            Verdict::Uncertain => Self { verdict: Verdict::NotSent(None), ..self },
            _ => self,
        }
    }

    /// For a call that a send depends on, so that the send was not made.
    pub fn unprepared(self) -> Self {
        match self.verdict {
            Verdict::NotSent(_) => self,
            _ => self.problem.into(),
        }
    }
}

/// A fault of our own, such as the store's, before any call.
impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self { problem, verdict: Verdict::NotSent(None) }
    }
}

impl From<Failure> for SendOutcome {
    fn from(Failure { problem, verdict }: Failure) -> Self {
        match verdict {
            Verdict::NotSent(retry_after) => Self::NotSent { problem, retry_after },
            Verdict::Unfit => Self::Unfit(problem),
            Verdict::Refused => Self::Refused(problem),
            Verdict::WindowClosed => Self::WindowClosed(problem),
            Verdict::Uncertain => Self::Uncertain(problem),
        }
    }
}

impl From<Failure> for FetchError {
    fn from(Failure { problem, verdict }: Failure) -> Self {
        match verdict {
            Verdict::NotSent(_) | Verdict::Uncertain => Self::Later(problem),
            _ => Self::Never(Problem { fix: "Send it again.".to_owned(), ..problem }),
        }
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        failure.problem
    }
}

impl From<Failure> for Setback {
    fn from(Failure { problem, verdict }: Failure) -> Self {
        Self { problem, retry_after: if let Verdict::NotSent(wait) = verdict { wait } else { None } }
    }
}
