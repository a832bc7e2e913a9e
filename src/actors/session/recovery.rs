//! Picks up what happened between connections: open submissions, whose turn may still be running
//! unless it was on our own child, and turns at the desk.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::running::Running;
use super::{Shared, settlement};
use crate::codex::{self, Failure, Thread};
use crate::model::ids::ThreadId;
use crate::model::problem::Problem;
use crate::model::turn::{Fate, TurnEnd, TurnItem};

/// Replies are kept for longer, and it is by its reply that a turn is known to have been mirrored.
const OLDEST_MISSED: Duration = Duration::from_secs(3 * 24 * 3600);

/// Settles every open submission, except those of a turn that goes on, which is returned, and those
/// that a turn at the desk may yet take.
pub async fn resume(shared: &Shared, thread: &mut dyn Thread) -> Result<Option<Running>, Problem> {
    loop {
        match settlement::recover(shared, thread).await {
            Err(problem) if problem.code == codex::UNFINISHED => {}
            settled => return settled.map(|()| None),
        }
        let mut open = shared.open_submissions().await?.into_iter();
        let Some(first) = open.next() else { return Ok(None) };
        match thread.rejoin(&first).await {
            Ok(id) => {
                let mut turn = Running::new(id, first, Instant::now());
                turn.submissions.extend(open);
                return Ok(Some(turn));
            }
            Err(Failure::Refused(problem)) => {
                shared.record(move |db| db.settle(&[first.id], &Fate::Attention(problem))).await?;
            }
            Err(Failure::NotNow(_)) => return Ok(None),
            Err(Failure::Lost(problem)) => return Err(problem),
        }
    }
}

/// Comes after the connection is made, so that a turn that ends meanwhile is seen one way or the other.
pub async fn mirror_missed(shared: &Shared, thread: &ThreadId, since: Timestamp) -> Result<(), Problem> {
    let (id, now) = (shared.id, Timestamp::now());
    let mut turns = match shared.parts.backend.turns_since(thread, since.max(now - OLDEST_MISSED)).await {
        Ok(turns) => turns,
        Err(problem) => {
            log::warn!("cannot look for missed turns at the desk: {problem}");
            return Ok(());
        }
    };
    // A turn that was killed has no time of its end, and may be much older.
    turns.retain(|turn| {
        turn.end != TurnEnd::Interrupted && turn.items.iter().any(|it| matches!(it, TurnItem::Typed(_)))
    });
    let mirroring = shared.record(move |db| {
        turns.iter().try_for_each(|turn| settlement::mirror(db, id, turn))?;
        db.save_mirrored_to(id, now)
    });
    mirroring.await
}
