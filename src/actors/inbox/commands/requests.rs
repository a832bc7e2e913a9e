//! Commands that answer Codex's approvals and questions.

use super::{Call, Outcome};
use crate::actors::store::{Db, Response, Result};
use crate::model::approval::{Approval, Decision};
use crate::model::ids::ApprovalCode;
use crate::model::message::{Body, Inbound};
use crate::render::{notices, requests};

/// The request that a message without a code can only have meant, or else how many wait.
fn only_meant(db: &Db<'_>, message: &Inbound, waiting: &[Approval]) -> Result<std::result::Result<Approval, usize>> {
    let written_at = message.sent_at.unwrap_or(db.now);
    Ok(match waiting {
        // Within one second, the answer may have been meant for the request before.
        [only]
            if only.was_shown_before(&message.conversation, written_at) && !db.closed_approval_since(written_at)? =>
        {
            Ok(only.clone())
        }
        _ => Err(waiting.len()),
    })
}

fn respond(db: &Db<'_>, message: &Inbound, code: &ApprovalCode, response: &Response) -> Result<String> {
    Ok(match db.respond(code, response, &message.conversation.transport)? {
        Ok(approval) => requests::closed(&approval),
        Err(problem) if problem.code == "invalid_request" => notices::explain(&problem),
        Err(stale) => stale.message,
    })
}

/// A turn that waits on a request would keep an ordinary message queued behind it for ever. So the
/// message answers the one question that it can mean, or else the owner hears that it is no answer.
pub fn answer_in_plain_words(db: &Db<'_>, message: &Inbound, text: &str) -> Result<Outcome> {
    let (from, written_at) = (&message.conversation, message.sent_at.unwrap_or(db.now));
    let mut waiting = db.waiting_approvals()?;
    waiting.retain(|request| request.conversation == *from);
    let mut is_held_up = false;
    for request in waiting.iter().filter(|request| request.was_shown_before(from, written_at)) {
        // After /new or /detach, what the owner writes is for the session that they went to.
        is_held_up |= !db.has_left(from, request.session, request.created_at)?;
    }
    match only_meant(db, message, &waiting)? {
        Ok(only) if is_held_up && !only.request.fields.is_empty() => {
            respond(db, message, &only.code, &Response::Typed(text.to_owned())).map(Outcome::from)
        }
        _ => {
            Ok(Outcome { answer: is_held_up.then(|| requests::still_waiting(waiting.len())), ..Outcome::prompt(text) })
        }
    }
}

impl Call<'_> {
    pub fn decide(&self, decision: Decision, code: Option<ApprovalCode>) -> Result<Outcome> {
        self.respond(code, &Response::Decision(decision))
    }

    pub fn answer(&self, words: &str) -> Result<Outcome> {
        let (first, rest) = words.split_once(char::is_whitespace).unwrap_or((words, ""));
        let code = ApprovalCode::typed(first);
        // A button may outlive the record of its question, and must not answer another.
        if matches!(self.message.body, Body::Pressed(_)) || self.db.approval(&code)?.is_some() {
            self.respond(Some(code), &Response::Typed(rest.to_owned()))
        } else {
            self.respond(None, &Response::Typed(words.to_owned()))
        }
    }

    fn respond(&self, code: Option<ApprovalCode>, response: &Response) -> Result<Outcome> {
        let meant = match code {
            Some(code) => Ok(code),
            None => only_meant(self.db, self.message, &self.db.waiting_approvals()?)?.map(|only| only.code),
        };
        Ok(match meant {
            Ok(code) => respond(self.db, self.message, &code, response)?.into(),
            Err(waiting) => requests::code_needed(waiting).into(),
        })
    }
}
