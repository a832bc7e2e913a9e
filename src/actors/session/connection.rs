//! Keeps the session connected to Codex, and holds messages while it is not.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::runner::Runner;
use super::{Shared, recovery};
use crate::model::backoff;
use crate::model::problem::Problem;

const FIRST_RETRY: Duration = Duration::from_millis(50);
const SLOWEST_RETRY: Duration = Duration::from_secs(30);
/// While a message waits, the owner is probably mending the cause.
const SLOWEST_RETRY_WITH_WORK: Duration = Duration::from_secs(3);
/// A connection that lasted this long was a good one, and failures count afresh.
const STABLE_AFTER: Duration = Duration::from_secs(10);
/// These often pass within a moment: a killed Codex takes that long to let go of its thread.
const PASSING_PROBLEMS: [&str; 4] = ["thread_locked", "codex_exited", "codex_unresponsive", "panic"];
/// About three seconds of retries.
const QUIET_FAILURES: u32 = 6;

/// Returns once the session has drained.
pub async fn keep_serving(shared: &Shared) {
    let mut failures = 0;
    loop {
        let connected = tokio::select! {
            biased;
            () = shared.draining() => return,
            connected = connect(shared) => connected,
        };
        let problem = match connected {
            Ok(runner) => {
                let since = Instant::now();
                let Err(problem) = runner.serve().await else { return };
                if since.elapsed() > STABLE_AFTER {
                    failures = 0;
                }
                problem
            }
            Err(problem) => {
                if failures >= QUIET_FAILURES || !PASSING_PROBLEMS.contains(&problem.code.as_str()) {
                    // If the store is the problem, there is no way to tell anyone.
                    let _ = shared.hold(&problem).await;
                }
                problem
            }
        };
        shared.parts.health.report("codex", &problem);
        let has_work = shared.parts.store.transact(|db| Ok(db.queued_count()? + db.open_submissions()?.len() > 0));
        let slowest = if has_work.await.unwrap_or(true) { SLOWEST_RETRY_WITH_WORK } else { SLOWEST_RETRY };
        tokio::select! {
            () = shared.draining() => return,
            () = sleep(backoff(FIRST_RETRY, slowest, failures)) => {}
            // After a long wait, a new message deserves a fresh try and a fresh answer.
            () = shared.woken.notified(), if failures >= QUIET_FAILURES => {}
        }
        failures = failures.saturating_add(1);
    }
}

async fn connect(shared: &Shared) -> Result<Runner<'_>, Problem> {
    let stored = shared.record(|db| db.expire_approvals().and_then(|()| db.thread())).await?;
    let mut thread = shared.parts.backend.open(stored.as_ref()).await?;
    let record = thread.record().clone();
    // The app's task changes only when the owner binds another.
    let is_replacement = !thread.outlives_bridge() && stored.is_some_and(|stored| stored.id != record.id);
    shared.parts.store.transact(move |db| db.save_thread(&record)).await?;
    let running = recovery::resume(shared, &mut *thread).await?;
    let is_authority_valid = shared.authority().await.is_ok();
    shared.parts.health.clear("codex");
    shared.parts.health.ready();
    Ok(Runner::new(shared, thread, running, is_replacement, is_authority_valid))
}
