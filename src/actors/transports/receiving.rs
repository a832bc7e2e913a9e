//! The loop in which a transport asks its provider for news. Health follows how each round ends.

use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use crate::actors::health::Health;
use crate::model::backoff;
use crate::model::problem::Problem;

const FIRST_RETRY: Duration = Duration::from_millis(250);
const SLOWEST_RETRY: Duration = Duration::from_secs(10);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);
/// How soon a pause notices that the computer has slept.
const CLOCK_CHECK: Duration = Duration::from_secs(2);

/// A place in a provider's list of the messages dated `after` or later.
#[derive(Clone, Copy)]
pub struct Bookmark {
    pub after: Timestamp,
    /// As the provider counts: in pages or in messages.
    pub at: usize,
}

pub struct Setback {
    pub problem: Problem,
    pub retry_after: Option<Duration>,
}

impl From<Problem> for Setback {
    fn from(problem: Problem) -> Self {
        Self { problem, retry_after: None }
    }
}

/// Runs `round` for ever. A good round returns the pause before the next, which `nudge` cuts short.
pub async fn keep_receiving(health: &Health, nudge: &Notify, round: impl AsyncFnMut() -> Result<Duration, Setback>) {
    keep_trying("receiving", health, nudge, round).await;
}

/// The same for a second loop, whose `concern` keeps its health apart from the first's.
pub async fn keep_trying(
    concern: &'static str,
    health: &Health,
    nudge: &Notify,
    mut round: impl AsyncFnMut() -> Result<Duration, Setback>,
) {
    let mut failures = 0;
    loop {
        match round().await {
            Ok(length) => {
                failures = 0;
                health.clear(concern);
                health.ready();
                pause(length, nudge, Timestamp::now).await;
            }
            Err(Setback { problem, retry_after }) => {
                health.report(concern, &problem);
                let asked = retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER);
                sleep(asked.max(backoff(FIRST_RETRY, SLOWEST_RETRY, failures))).await;
                failures = failures.saturating_add(1);
            }
        }
    }
}

/// Timers stand still while the computer sleeps, so the pause also ends when the wall clock outruns them.
async fn pause(length: Duration, nudge: &Notify, wall_clock: impl Fn() -> Timestamp) {
    let (began, began_by_wall) = (Instant::now(), wall_clock());
    while let Some(left) = length.checked_sub(began.elapsed()).filter(|left| !left.is_zero()) {
        let is_nudged = timeout(left.min(CLOCK_CHECK), nudge.notified()).await.is_ok();
        if is_nudged || wall_clock() > began_by_wall + began.elapsed() + CLOCK_CHECK {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[actix_web::test]
    async fn a_pause_ends_once_the_computer_has_slept() {
        let slept = Cell::new(Duration::ZERO);
        let wall_clock = || Timestamp::now() + slept.replace(HOUR / 60);
        assert!(timeout(testkit::PATIENCE, pause(HOUR, &Notify::new(), wall_clock)).await.is_ok());
    }
}
