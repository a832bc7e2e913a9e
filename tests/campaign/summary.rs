//! Counts under headings, added up over the rounds.

use std::collections::BTreeMap;
use std::fmt;

pub const KILLS: &str = "Kills, by victim";
pub const PHASES: &str = "Kills, by the phase of the message that they were aimed at";
pub const DISTURBANCES: &str = "Other disturbances planned";
pub const ROUNDS: &str = "Rounds";
pub const MESSAGES: &str = "Messages, by outcome";
pub const COMMANDS: &str = "Chat commands";
pub const REQUESTS: &str = "Requests for approval, by first answer";
pub const REVIEWS: &str = "The operator's calls about replies";
pub const SEEN: &str = "Also seen";
pub const VIOLATIONS: &str = "Violations";

#[derive(Default)]
pub struct Summary(BTreeMap<(&'static str, String), usize>);

impl Summary {
    pub fn add(&mut self, heading: &'static str, what: impl ToString, count: usize) {
        *self.0.entry((heading, what.to_string())).or_default() += count;
    }

    pub fn absorb(&mut self, other: Self) {
        other.0.into_iter().for_each(|((heading, what), count)| self.add(heading, what, count));
    }

    fn under(&self, heading: &str) -> impl Iterator<Item = (&str, usize)> {
        self.0.iter().filter(move |((of, _), _)| *of == heading).map(|((_, what), count)| (what.as_str(), *count))
    }

    pub fn sum_of(&self, heading: &str) -> usize {
        self.under(heading).map(|(_, count)| count).sum()
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for heading in [ROUNDS, KILLS, PHASES, DISTURBANCES, MESSAGES, COMMANDS, REQUESTS, REVIEWS, SEEN, VIOLATIONS] {
            writeln!(out, "{heading}: {}", self.sum_of(heading))?;
            self.under(heading).try_for_each(|(what, count)| writeln!(out, "{count:>7}  {what}"))?;
        }
        Ok(())
    }
}
