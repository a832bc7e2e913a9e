//! A cap on turns in a self-chat, where an echo that goes unrecognised would be answered without end.
//!
//! Slowing such a loop would not end it. So past the cap, prompts wait for the owner's go-ahead, and only
//! the first gets a notice, since that comes back too.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::model::problem::Problem;

const MAX_TURNS: usize = 6;
/// Turns are counted over this long, and a stop lasts as long.
const MINUTE: Duration = Duration::from_secs(60);
/// The two copies of a self-chat's message are dated this close, and come this few others apart.
const TWIN_GAP: Duration = Duration::from_secs(2);
const MAX_SIGHTINGS: usize = 16;

pub struct Sighting {
    pub fingerprint: String,
    pub is_ours: bool,
    pub sent_at: Timestamp,
}

#[derive(Default)]
pub struct Brake {
    sightings: VecDeque<Sighting>,
    is_self_chat: bool,
    /// Prompts with no send between them are one turn.
    has_replied: bool,
    turns: Vec<Instant>,
    stopped_at: Option<Instant>,
    /// The owner has had the notice of the present stop.
    pub is_told: bool,
}

pub fn looping() -> Problem {
    let message = format!(
        "This self-chat has had {MAX_TURNS} turns in a minute, so the bridge may be answering its own replies."
    );
    Problem::new("reply_loop", message, "Whatever comes in the next minute is kept with it, unanswered.")
}

impl Brake {
    /// Only a self-chat has each message in both directions.
    pub fn see(&mut self, new: Sighting) {
        self.is_self_chat |= self.sightings.iter().any(|old| {
            let is_close = old.sent_at.duration_since(new.sent_at).unsigned_abs() <= TWIN_GAP;
            old.fingerprint == new.fingerprint && old.is_ours != new.is_ours && is_close
        });
        self.sightings.push_front(new);
        self.sightings.truncate(MAX_SIGHTINGS);
    }

    pub fn note_send(&mut self) {
        self.has_replied = true;
    }

    /// Whether a new prompt may run.
    pub fn allows(&mut self, now: Instant) -> bool {
        if self.stopped_at.is_some_and(|at| now - at < MINUTE) {
            return false;
        }
        self.turns.retain(|at| now - *at < MINUTE);
        if self.is_self_chat && (std::mem::take(&mut self.has_replied) || self.turns.is_empty()) {
            if self.turns.len() == MAX_TURNS {
                (self.stopped_at, self.is_told) = (Some(now), false);
                return false;
            }
            self.turns.push(now);
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn having_seen(messages: [(&str, bool, i64); 2]) -> Brake {
        let mut brake = Brake::default();
        for (words, is_ours, second) in messages {
            brake.see(Sighting {
                fingerprint: words.into(),
                is_ours,
                sent_at: Timestamp::from_second(second).unwrap(),
            });
        }
        brake
    }

    fn self_chat() -> Brake {
        having_seen([("hello", true, 0), ("hello", false, 2)])
    }

    fn takes_a_turn(brake: &mut Brake, now: Instant) -> bool {
        brake.note_send();
        brake.allows(now)
    }

    #[test]
    fn only_a_self_chat_is_capped() {
        let now = Instant::now();
        for other in [("other", false, 0), ("hello", true, 0), ("hello", false, 3)] {
            let mut brake = having_seen([("hello", true, 0), other]);
            assert!((0..100).all(|_| takes_a_turn(&mut brake, now)), "{other:?}");
        }
    }

    #[test]
    fn a_burst_is_one_turn_and_a_stop_lasts_a_minute() {
        let (mut brake, began) = (self_chat(), Instant::now());
        assert!((0..100).all(|_| brake.allows(began)));
        assert!((1..MAX_TURNS).all(|_| takes_a_turn(&mut brake, began)));
        let stopped_at = began + MINUTE / 2;
        assert!(!takes_a_turn(&mut brake, stopped_at) && !takes_a_turn(&mut brake, began + MINUTE));
        assert!(takes_a_turn(&mut brake, stopped_at + MINUTE));
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn no_minute_holds_more_turns_than_the_cap(pauses in prop::collection::vec(0..25u64, 0..60)) {
            let (mut brake, mut now, mut turns) = (self_chat(), Instant::now(), Vec::new());
            for seconds in &pauses {
                now += Duration::from_secs(*seconds);
                turns.extend(takes_a_turn(&mut brake, now).then_some(now));
            }
            prop_assert!(turns.len() >= pauses.len().min(MAX_TURNS));
            prop_assert!(turns.windows(MAX_TURNS + 1).all(|run| run[MAX_TURNS] - run[0] >= MINUTE));
        }
    }
}
