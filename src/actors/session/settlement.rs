//! Turns the end of a turn into rows, the same way whether it was seen live or found after a crash.

use super::Shared;
use crate::actors::store::{Db, Draft, Result as StoreResult};
use crate::codex::{Failure, Thread};
use crate::fault;
use crate::model::ids::{SubmissionId, TurnId};
use crate::model::media::{FileSource, OutgoingFile};
use crate::model::message::Conversation;
use crate::model::problem::Problem;
use crate::model::reply::ReplyKind;
use crate::model::turn::{Fate, StopCause, Submission, TurnItem, TurnRecord};
use crate::render::notices;

/// The `index`th message that a turn sent while it ran. Recovery derives the same origin, so it
/// does not send one again.
pub fn interim(turn: &TurnId, index: usize, text: &str) -> Draft {
    Draft::new(ReplyKind::Answer, text).once_for(format!("interim {index} of {turn}"))
}

fn images(turn: &TurnRecord) -> impl Iterator<Item = Draft> {
    turn.items.iter().enumerate().filter_map(|(index, item)| {
        let TurnItem::Image(path) = item else { return None };
        let file = OutgoingFile { source: FileSource::Generated, path: path.clone() };
        Some(Draft::new(ReplyKind::Answer, "").with_file(file).once_for(format!("image {index} of {}", turn.id)))
    })
}

/// Forwards what a turn typed at the desk produced, if the relay is armed.
pub fn relay(db: &Db<'_>, turn: &TurnRecord) -> StoreResult<()> {
    let Some(conversation) = db.relay_target()? else { return Ok(()) };
    let answer = turn.answer().map(|answer| Draft::new(ReplyKind::Answer, notices::from_the_desk(&answer)));
    let answer = answer.map(|draft| draft.once_for(format!("relay of {}", turn.id)));
    answer.into_iter().chain(images(turn)).try_for_each(|draft| db.add_reply(&conversation, draft).map(drop))
}

/// Adds the turn's replies and closes the submissions that it took.
pub fn settle_turn(
    db: &Db<'_>,
    turn: &TurnRecord,
    conversation: &Conversation,
    submissions: &[SubmissionId],
    cause: Option<StopCause>,
) -> StoreResult<()> {
    for (index, text) in turn.interim_messages().enumerate() {
        db.add_reply(conversation, interim(&turn.id, index, text))?;
    }
    let fate = turn.fate(cause);
    match turn.answer() {
        Some(answer) => drop(db.add_reply(conversation, Draft::new(ReplyKind::Answer, answer))?),
        None if fate == Fate::Answered && turn.interim_messages().next().is_none() && images(turn).next().is_none() => {
            db.notify(conversation, notices::no_answer(turn.last_commentary()))?;
        }
        None => {}
    }
    images(turn).try_for_each(|image| db.add_reply(conversation, image).map(drop))?;
    db.save_last_turn(&turn.id)?;
    settle(db, conversation, submissions, &fate)
}

pub fn settle(db: &Db<'_>, conversation: &Conversation, submissions: &[SubmissionId], fate: &Fate) -> StoreResult<()> {
    if *fate == Fate::Stopped {
        db.notify(conversation, notices::STOPPED)?;
    }
    db.settle(submissions, fate)
}

/// Codex's own record of a submission, or the fate that follows from having none.
pub async fn look_up(thread: &dyn Thread, submission: &Submission) -> Result<Result<TurnRecord, Fate>, Problem> {
    match thread.find(submission).await {
        Ok(Some(turn)) => Ok(Ok(turn)),
        Ok(None) => Ok(Err(Fate::QueuedAgain)),
        Err(Failure::Refused(refusal)) => {
            let message = format!("The turn was cut short, and its record cannot be read. {}", refusal.message);
            Ok(Err(Fate::attention("record_unreadable", message)))
        }
        Err(failure) => Err(failure.into()),
    }
}

/// Settles what an earlier connection left open: absent runs again, completed is delivered, and
/// anything else goes to the owner.
pub async fn recover(shared: &Shared, thread: &dyn Thread) -> Result<(), Problem> {
    // Each round closes at least the first, with the steers that share its turn.
    while let open = shared.parts.store.transact(|db| db.open_submissions()).await?
        && let Some(first) = open.first().cloned()
    {
        let found = look_up(thread, &first).await?;
        fault::point("session.recovering");
        let cause = first.stop_requested.then_some(StopCause::Owner);
        shared
            .record(move |db| match found {
                Ok(turn) => {
                    let taken: Vec<_> =
                        open.into_iter().map(|open| open.id).filter(|id| turn.has_receipt(id)).collect();
                    settle_turn(db, &turn, &first.conversation, &taken, cause)
                }
                Err(Fate::QueuedAgain) if first.stop_requested => {
                    settle(db, &first.conversation, &[first.id], &Fate::Stopped)
                }
                Err(fate) => db.settle(&[first.id], &fate),
            })
            .await?;
    }
    Ok(())
}
