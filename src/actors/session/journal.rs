//! The session's readings as they change, and when they are worth a commit.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use crate::model::readings::{Readings, Timeline};
use crate::render::excerpt;
use crate::settings::Secrets;

/// A short turn's readings ride on the commit that settles it.
const SAVE_IN_TURN: Duration = Duration::from_secs(1);

pub struct Journal {
    readings: Readings,
    changed_at: Option<Instant>,
    secrets: Secrets,
}

impl Journal {
    pub fn new(readings: Readings, secrets: Secrets) -> Self {
        Self { readings, changed_at: None, secrets }
    }

    pub fn edit(&mut self) -> &mut Readings {
        self.changed_at.get_or_insert_with(Instant::now);
        &mut self.readings
    }

    pub fn begin_turn(&mut self, step: &str) {
        self.edit().timeline = Timeline::default();
        self.note(step);
    }

    pub fn note(&mut self, step: &str) {
        let step = excerpt(&self.secrets.mask(step));
        self.edit().timeline.push(Timestamp::now(), step);
    }

    pub fn is_due(&self, is_in_turn: bool) -> bool {
        self.changed_at.is_some_and(|at| !is_in_turn || at.elapsed() >= SAVE_IN_TURN)
    }

    pub fn take(&mut self) -> Readings {
        self.changed_at = None;
        self.readings.clone()
    }
}
