//! What each chat command does. A command only changes rows; the other actors then act on them.

use crate::actors::store::{Db, Result};
use crate::model::approval::Decision;
use crate::model::command::Command;
use crate::model::ids::ApprovalCode;
use crate::model::message::{Conversation, Inbound};
use crate::model::problem::Problem;
use crate::model::reply::ReplyState;
use crate::render::notices;

/// Returns the answer, or `None` where another actor gives it once the work is done.
pub fn run(db: &Db<'_>, message: &Inbound, command: Command, problem: Option<&Problem>) -> Result<Option<String>> {
    let conversation = &message.conversation;
    Ok(Some(match command {
        Command::Stop => return stop(db, conversation),
        Command::Help => notices::help(),
        Command::Status => status(db, problem)?,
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

fn status(db: &Db<'_>, problem: Option<&Problem>) -> Result<String> {
    let waiting = [
        (db.queued_count()?, "Queued messages"),
        (db.waiting_approvals()?.len(), "Requests waiting for approval"),
        (db.attention_list()?.len(), "Unanswered messages (/retry)"),
        (db.reply_count(&[ReplyState::Failed, ReplyState::Unknown])?, "Replies that may not have arrived (/resend)"),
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
    match &db.waiting_approvals()?[..] {
        [] => Ok(notices::NO_APPROVAL_WAITS.to_owned()),
        [only] if only.was_shown_before(&message.conversation, message.sent_at.unwrap_or(db.now)) => {
            decide(db, &only.code, decision)
        }
        waiting => Ok(notices::code_needed(waiting.len())),
    }
}

fn retry(db: &Db<'_>, conversation: &Conversation, scope: &str) -> Result<String> {
    let mut messages = db.attention_list()?;
    messages.retain(|message| message.conversation == *conversation);
    match scope {
        "all" => {}
        // Messages that were set aside together share their time.
        "" => {
            let last = messages.iter().map(|message| message.updated_at).max();
            messages.retain(|message| Some(message.updated_at) == last);
        }
        _ => return Ok(notices::RETRY_USAGE.to_owned()),
    }
    messages.iter().try_for_each(|message| db.retry(&message.key))?;
    Ok(if messages.is_empty() { notices::NOTHING_TO_RETRY.to_owned() } else { notices::retrying(messages.len()) })
}
