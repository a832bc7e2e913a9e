//! Identifiers, messages and state changes. Nothing here does I/O or reads the clock.

pub mod activity;
pub mod approval;
pub mod button;
pub mod command;
mod decision;
pub mod delivery;
pub mod ids;
pub mod media;
pub mod message;
pub mod notification;
pub mod pairing;
pub mod problem;
pub mod question;
pub mod readings;
pub mod reply;
pub mod session;
pub mod tuning;
pub mod turn;

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// A wait by the wall clock, which runs on while the computer sleeps, and across a restart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    pub since: Timestamp,
    pub length: Duration,
}

impl Wait {
    /// `None` once it is over, or if the clock has been set back to before its start.
    pub fn left(&self, now: Timestamp) -> Option<Duration> {
        let passed = Duration::try_from(now.duration_since(self.since)).ok()?;
        self.length.checked_sub(passed).filter(|left| !left.is_zero())
    }
}

/// Doubles `first` for each earlier failure, up to `cap`.
pub fn backoff(first: Duration, cap: Duration, earlier_failures: u32) -> Duration {
    first.saturating_mul(2u32.saturating_pow(earlier_failures)).min(cap)
}

/// Property tests use one seed, so that a failure repeats on every machine.
#[cfg(test)]
pub fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(3099),
        failure_persistence: None,
        ..Default::default()
    }
}
