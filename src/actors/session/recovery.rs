//! Picks up open submissions. Unless it was on our own child, their turn may still be running.

use tokio::time::Instant;

use super::running::Running;
use super::{Shared, settlement};
use crate::codex::{self, Failure, Thread};
use crate::model::problem::Problem;
use crate::model::turn::Fate;

/// Settles every open submission, except those of a turn that goes on, which is returned.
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
            Err(failure) => return Err(failure.into()),
        }
    }
}
