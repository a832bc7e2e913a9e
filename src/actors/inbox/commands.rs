//! What each chat command does. A command only changes rows; the other actors then act on them.

use crate::actors::store::{Db, MessageRecord, Result};
use crate::model::approval::Decision;
use crate::model::command::Command;
use crate::model::ids::ApprovalCode;
use crate::model::message::{Conversation, Inbound};
use crate::model::problem::Problem;
use crate::render::notices;

/// Returns the answer, or `None` where another actor gives it once the work is done.
pub fn run(db: &Db<'_>, message: &Inbound, command: Command, problem: Option<&Problem>) -> Result<Option<String>> {
    let conversation = &message.conversation;
    Ok(Some(match command {
        Command::Stop => return stop(db, conversation),
        Command::Help => notices::help(),
        Command::Status => status(db, conversation, problem)?,
        Command::Steer(_) => notices::STEER_USAGE.to_owned(),
        Command::Decide(decision, Some(code)) => decide(db, &code, decision)?,
        Command::Decide(decision, None) => decide_without_code(db, message, decision)?,
        Command::Retry(scope) => retry(db, conversation, &scope)?,
        Command::Resend => match db.resend(conversation)? {
            0 => notices::NOTHING_TO_RESEND.to_owned(),
            replies => notices::resending(replies),
        },
        Command::Unknown { suggestion } => notices::unknown_command(suggestion),
    }))
}

fn stop(db: &Db<'_>, conversation: &Conversation) -> Result<Option<String>> {
    if let Some(running) = db.open_submissions()?.first() {
        db.request_stop()?;
        return Ok((running.conversation != *conversation).then(|| notices::STOPPING_ELSEWHERE.to_owned()));
    }
    // With no turn running, the owner means the one that is about to start.
    let queued = db.queued_in(conversation)?;
    queued.iter().try_for_each(|key| db.complete(key))?;
    Ok(Some(if queued.is_empty() {
        notices::NOTHING_RUNNING.to_owned()
    } else {
        notices::dropped_from_queue(queued.len())
    }))
}

fn status(db: &Db<'_>, conversation: &Conversation, problem: Option<&Problem>) -> Result<String> {
    let waiting = [
        (db.queued_count()?, "Queued messages"),
        (db.waiting_approvals()?.len(), "Requests waiting for approval"),
        (db.attention_in(conversation, false)?.len(), "Unanswered messages (/retry)"),
        (db.undelivered_in(conversation)?.len(), "Replies that may not have arrived (/resend)"),
    ];
    Ok(notices::status(!db.open_submissions()?.is_empty(), &waiting, problem))
}

fn decide(db: &Db<'_>, code: &ApprovalCode, decision: Decision) -> Result<String> {
    if db.close_approval(code, decision.into())? {
        return Ok(notices::decided(code, decision));
    }
    Ok(notices::stale_answer(db.approval(code)?.map(|approval| approval.state)).to_owned())
}

fn decide_without_code(db: &Db<'_>, message: &Inbound, decision: Decision) -> Result<String> {
    let written_at = message.sent_at.unwrap_or(db.now);
    // Within one second, the answer may have been meant for the request before.
    let is_ambiguous = db.turn_closed_approval_since(written_at)?;
    match &db.waiting_approvals()?[..] {
        [] => Ok(notices::NO_APPROVAL_WAITS.to_owned()),
        [only] if only.was_shown_before(&message.conversation, written_at) && !is_ambiguous => {
            decide(db, &only.code, decision)
        }
        waiting => Ok(notices::code_needed(waiting.len())),
    }
}

/// A bare `/retry` never reaches past the latest notice, so that sending it twice runs nothing else.
fn retry(db: &Db<'_>, conversation: &Conversation, scope: &str) -> Result<String> {
    if !matches!(scope, "" | "all") {
        return Ok(notices::RETRY_USAGE.to_owned());
    }
    let contents = |messages: Vec<MessageRecord>| -> Vec<_> {
        messages.into_iter().filter_map(|message| message.content).collect()
    };
    let chosen = db.attention_in(conversation, scope.is_empty())?;
    if chosen.is_empty() {
        return Ok(notices::nothing_to_retry(&contents(db.attention_in(conversation, false)?)));
    }
    chosen.iter().try_for_each(|message| db.retry(&message.key))?;
    Ok(notices::retrying(&contents(chosen)))
}
