//! Keeps the session connected to Codex while it has use for it, and holds messages while it cannot.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::runner::{Exit, Runner};
use super::{Shared, recovery};
use crate::actors::STORE_RETRY;
use crate::codex::{self, Opening, Reach};
use crate::model::backoff;
use crate::model::problem::Problem;

const FIRST_RETRY: Duration = Duration::from_millis(50);
const SLOWEST_RETRY: Duration = Duration::from_secs(30);
/// While a message waits, the owner is probably mending the cause.
const SLOWEST_RETRY_WITH_WORK: Duration = Duration::from_secs(3);
/// A connection that lasted this long was a good one, and failures count afresh.
const STABLE_AFTER: Duration = Duration::from_secs(10);
/// These often pass within a moment: a killed Codex takes that long to let go of its thread.
const PASSING_PROBLEMS: [&str; 4] = ["thread_locked", "codex_exited", "panic", codex::RECONNECT];
/// About three seconds of retries.
const QUIET_FAILURES: u32 = 6;

/// Returns once the session has drained, or nothing calls for it any more.
pub async fn keep_serving(shared: &Shared) {
    let (id, mut failures) = (shared.id, 0);
    // The shared session connects ahead of its first message.
    let mut is_parked = false;
    loop {
        let standing = shared.parts.store.transact(move |db| db.standing(id)).await;
        match &standing {
            Ok(standing) if standing.needs_connection() || (standing.record.is_shared && !is_parked) => {}
            Ok(standing) if !standing.record.is_shared => return,
            // Parked, or the store has failed and said so itself.
            _ => {
                standing.iter().for_each(|standing| shared.health.set_backlog(standing.queued));
                tokio::select! {
                    () = shared.draining() => return,
                    () = shared.woken.notified() => continue,
                    () = sleep(STORE_RETRY), if standing.is_err() => continue,
                }
            }
        }
        is_parked = false;
        let connected = tokio::select! {
            biased;
            () = shared.draining() => return,
            connected = connect(shared) => connected,
        };
        let problem = match connected {
            Ok(runner) => {
                let since = Instant::now();
                let served = runner.serve().await;
                if served.is_ok() || since.elapsed() > STABLE_AFTER {
                    failures = 0;
                }
                match served {
                    Ok(Exit::Drained) => return,
                    Ok(exit) => {
                        is_parked = exit == Exit::Parked;
                        continue;
                    }
                    Err(problem) => problem,
                }
            }
            Err(problem) => {
                if failures >= QUIET_FAILURES || !PASSING_PROBLEMS.contains(&problem.code.as_str()) {
                    // If the store is the problem, there is no way to tell anyone.
                    let (_, told) = (shared.hold(&problem).await, problem.clone());
                    let _ = shared.record(move |db| db.fail_errands(id, &told)).await;
                }
                problem
            }
        };
        if problem.code != codex::RECONNECT || failures > 0 {
            tokio::select! {
                () = shared.draining() => return,
                () = back_off(shared, &problem, failures) => {}
            }
        }
        failures = failures.saturating_add(1);
    }
}

async fn back_off(shared: &Shared, problem: &Problem, failures: u32) {
    if problem.code != codex::RECONNECT {
        shared.health.report("codex", problem);
    }
    let id = shared.id;
    let has_work = shared.parts.store.transact(move |db| Ok(db.standing(id)?.has_work)).await;
    let slowest = if has_work.unwrap_or(true) { SLOWEST_RETRY_WITH_WORK } else { SLOWEST_RETRY };
    tokio::select! {
        () = sleep(backoff(FIRST_RETRY, slowest, failures)) => {}
        // After a long wait, a new message deserves a fresh try and a fresh answer.
        () = shared.woken.notified(), if failures >= QUIET_FAILURES => {}
    }
}

async fn connect(shared: &Shared) -> Result<Runner<'_>, Problem> {
    let id = shared.id;
    let standing = shared.record(move |db| db.expire_approvals(Some(id)).and_then(|()| db.standing(id))).await?;
    let Opening { mut thread, tuning, models } =
        shared.parts.backend.open(&standing.record, standing.wants_turn).await?;
    let record = thread.record().clone();
    // The app's task changes only when the owner binds another.
    let is_replacement =
        thread.reach() != Reach::App && standing.record.thread.as_ref().is_some_and(|stored| stored.id != record.id);
    // On the shared server the thread runs with whatever was named last, and not with what is configured.
    let tuning = tuning.filter(|_| thread.reach() == Reach::Child || !shared.is_tuned_by_chat(&standing.record));
    let saving = shared.commit(move |db| {
        db.save_thread(id, &record, is_replacement)?;
        if !models.is_empty() {
            db.save_models(&models)?;
        }
        let mut readings = db.readings(id)?;
        (readings.tuning, readings.desk_is_busy) = (tuning.or(readings.tuning), false);
        db.save_readings(id, &readings).map(|()| readings)
    });
    let readings = saving.await?;
    let running = recovery::resume(shared, &mut *thread).await?;
    if standing.record.is_watched() {
        recovery::mirror_missed(shared, &thread.record().id, standing.record.mirrored_to).await?;
    }
    let is_authority_valid = shared.authority().await.is_ok();
    shared.health.clear("codex");
    shared.health.ready();
    Ok(Runner::new(shared, thread, standing, readings, running, is_authority_valid))
}
