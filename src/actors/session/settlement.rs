//! Turns the end of a turn into rows, the same way whether it was seen live or found after a crash.

use super::Shared;
use crate::actors::store::{Db, Draft, Result as StoreResult};
use crate::codex::{Failure, Thread};
use crate::fault;
use crate::model::ids::{SessionId, SubmissionId, TurnId};
use crate::model::media::{FileSource, OutgoingFile};
use crate::model::message::Conversation;
use crate::model::problem::Problem;
use crate::model::reply::ReplyKind;
use crate::model::turn::{Fate, StopCause, Submission, TurnEnd, TurnItem, TurnRecord};
use crate::render::notices;

/// The `index`th message that a turn sent while it ran. Recovery derives the same origin, so it
/// does not send one again.
pub fn interim(turn: &TurnId, index: usize, text: &str) -> Draft {
    Draft::new(ReplyKind::Answer, text).once_for(format!("interim {index} of {turn}"))
}

/// Numbered among themselves, since a server and a rollout may list a turn's other items differently.
fn images(turn: &TurnRecord) -> impl Iterator<Item = Draft> {
    let paths = turn.items.iter().filter_map(|item| if let TurnItem::Image(path) = item { Some(path) } else { None });
    paths.enumerate().map(|(index, path)| {
        let file = OutgoingFile { source: FileSource::Generated, path: path.clone() };
        Draft::new(ReplyKind::Answer, "").with_file(file).once_for(format!("image {index} of {}", turn.id))
    })
}

/// Forwards a turn typed at the desk to the session's own chat or, if it is armed, the relay's.
pub fn mirror(db: &Db<'_>, session: SessionId, turn: &TurnRecord) -> StoreResult<()> {
    // One with a receipt is ours after all, and its submission settles it.
    if turn.items.iter().any(|item| matches!(item, TurnItem::Receipt(_))) {
        return Ok(());
    }
    let record = db.session(session)?;
    let typed = turn
        .items
        .iter()
        .filter_map(|item| if let TurnItem::Typed(text) = item { Some(db.secrets.mask(text)) } else { None });
    let (target, prompts, interims) = match record.home {
        Some(home) => (Some(home), typed.collect(), turn.interim_messages().collect()),
        // The desktop app puts context of its own into a prompt.
        None => (db.relay_target()?.filter(|_| record.is_shared), Vec::new(), Vec::new()),
    };
    let Some(conversation) = target.filter(|target| !target.is_caller()) else { return Ok(()) };
    for (index, text) in interims.into_iter().enumerate() {
        db.add_reply(&conversation, interim(&turn.id, index, &notices::from_the_desk(&prompts, text)))?;
    }
    let outcome = match &turn.end {
        TurnEnd::Failed(problem) => Some(notices::explain(problem)),
        _ => turn.answer(),
    };
    let text = outcome.map(|outcome| Draft::new(ReplyKind::Answer, notices::from_the_desk(&prompts, &outcome)));
    let text = text.map(|draft| draft.once_for(format!("mirror of {}", turn.id)));
    text.into_iter().chain(images(turn)).try_for_each(|draft| db.add_reply(&conversation, draft).map(drop))
}

/// Adds the turn's replies and closes the submissions that it took.
pub fn settle_turn(
    db: &Db<'_>,
    turn: &TurnRecord,
    Submission { session, conversation, .. }: &Submission,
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
    db.save_last_turn(*session, &turn.id)?;
    settle(db, conversation, submissions, &fate)
}

/// A turn that failed for want of the fast model, before it did anything, runs again on the one before.
pub fn fall_back(db: &Db<'_>, start: &Submission, submissions: &[SubmissionId]) -> StoreResult<bool> {
    let Some(model) = db.leave_fast_model(&db.session(start.session)?)? else { return Ok(false) };
    db.notify(&start.conversation, notices::fell_back(&model))?;
    db.settle(submissions, &Fate::QueuedAgain).map(|()| true)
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
    while let open = shared.open_submissions().await?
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
                    settle_turn(db, &turn, &first, &taken, cause)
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
