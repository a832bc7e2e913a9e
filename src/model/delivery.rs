//! The life of one chunk of a reply: when to retry, when to announce a repeat, when to give up.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::problem::Problem;
use super::reply::{Mode, ReplyKind};
use super::{Wait, backoff};

const FIRST_RETRY: Duration = Duration::from_millis(250);
const SLOWEST_RETRY: Duration = Duration::from_secs(30);
/// The longest `retry_after` that is honoured.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);
/// A day at the slowest retry. Counted, not timed, so that a sleeping laptop loses no tries.
const MAX_RETRIES: u32 = 2880;
const MAX_UNCERTAIN_NOTICES: u32 = 8;
const REPEATS_OF_A_NOTICE: u32 = 8;

/// How one call to a provider ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SendOutcome {
    Delivered {
        provider_id: Option<String>,
    },
    /// Certainly not sent, and worth trying again.
    NotSent {
        problem: Problem,
        retry_after: Option<Duration>,
    },
    /// Certainly not sent, because of its markup or length.
    Unfit(Problem),
    /// Certainly not sent, and it will not be until someone acts.
    Refused(Problem),
    /// Certainly not sent, and it can be once the owner has written again.
    WindowClosed(Problem),
    /// The provider may have taken it.
    Uncertain(Problem),
}

impl SendOutcome {
    /// The outcome of a send that the bridge did not live to see.
    pub fn cut_short() -> Self {
        Self::Uncertain(Problem::new(
            "send_interrupted",
            "The bridge was interrupted while it was sending.",
            "Look in the chat to see whether the message arrived.",
        ))
    }

    pub fn problem(&self) -> Option<&Problem> {
        match self {
            Self::Delivered { .. } => None,
            Self::NotSent { problem, .. }
            | Self::Unfit(problem)
            | Self::Refused(problem)
            | Self::WindowClosed(problem)
            | Self::Uncertain(problem) => Some(problem),
        }
    }
}

/// A provider's later word on one call.
#[derive(Clone, Debug, PartialEq)]
pub struct Receipt {
    /// The call's own tag, which names it even if its answer was lost.
    pub tag: Option<String>,
    pub provider_id: String,
    pub report: Report,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    /// On its way, and it can still fail.
    Accepted,
    Failed(SendOutcome),
    Arrived,
}

impl Report {
    /// Receipts repeat and come in any order, so only one that says more counts.
    pub fn outweighs(&self, earlier: Option<&Self>) -> bool {
        matches!(
            (earlier, self),
            (None, _)
                | (Some(Self::Accepted), Self::Failed(_) | Self::Arrived)
                | (Some(Self::Failed(_)), Self::Arrived)
        )
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    #[default]
    Send,
    /// Tell the owner that the next message may be a repeat.
    Announce,
    Repeat,
    Sent,
    Failed,
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub step: Step,
    /// When the call under way began. Committed first, so that a crash during it is known afterwards.
    pub in_flight: Option<Timestamp>,
    retries: u32,
    uncertain_notices: u32,
    pause: Option<Wait>,
    /// How many more repeats may follow one that is uncertain too.
    spare_repeats: u32,
}

impl Progress {
    pub fn at(step: Step) -> Self {
        Self { step, ..Self::default() }
    }

    /// The loss of an answer is told in a notice, but nothing would tell of a notice's, so it is repeated more often.
    pub fn of(kind: ReplyKind) -> Self {
        Self { spare_repeats: if kind == ReplyKind::Notice { REPEATS_OF_A_NOTICE - 1 } else { 0 }, ..Self::default() }
    }

    fn then(self, step: Step) -> Self {
        Self { spare_repeats: self.spare_repeats, ..Self::at(step) }
    }

    pub fn is_open(&self) -> bool {
        matches!(self.step, Step::Send | Step::Announce | Step::Repeat)
    }

    /// How long until the next call is due.
    pub fn wait(&self, now: Timestamp) -> Option<Duration> {
        self.pause?.left(now)
    }

    pub fn after(self, outcome: &SendOutcome, mode: Mode, now: Timestamp) -> Self {
        let again = |length| Self { in_flight: None, pause: Some(Wait { since: now, length }), ..self };
        match (outcome, self.step) {
            (SendOutcome::Delivered { .. }, Step::Announce) => self.then(Step::Repeat),
            (SendOutcome::Delivered { .. }, _) => Self::at(Step::Sent),
            (SendOutcome::NotSent { retry_after, .. }, _) if self.retries < MAX_RETRIES => {
                let ours = backoff(FIRST_RETRY, SLOWEST_RETRY, self.retries);
                let wait = retry_after.map_or(ours, |asked| asked.clamp(FIRST_RETRY, LONGEST_WAIT));
                Self { retries: self.retries + 1, ..again(wait) }
            }
            (SendOutcome::Uncertain(_), Step::Send) if mode == Mode::Full => self.then(Step::Announce),
            (SendOutcome::Uncertain(_), Step::Repeat) if mode == Mode::Full && self.spare_repeats > 0 => {
                Self { spare_repeats: self.spare_repeats - 1, ..Self::at(Step::Announce) }
            }
            (SendOutcome::Uncertain(_), Step::Announce) if self.uncertain_notices + 1 < MAX_UNCERTAIN_NOTICES => {
                let wait = backoff(FIRST_RETRY, SLOWEST_RETRY, self.uncertain_notices);
                Self { uncertain_notices: self.uncertain_notices + 1, ..again(wait) }
            }
            (SendOutcome::Uncertain(_), _) | (_, Step::Announce | Step::Repeat) => self.then(Step::Unknown),
            _ => self.then(Step::Failed),
        }
    }

    /// It may have been sent without a record, as after a restore.
    pub fn doubted(self) -> Self {
        match self.step {
            Step::Sent => self,
            Step::Failed | Step::Unknown => self.then(Step::Unknown),
            Step::Send | Step::Announce | Step::Repeat => self.then(Step::Announce),
        }
    }

    /// The owner or the operator asked for another try.
    pub fn reopened(self) -> Self {
        match self.step {
            Step::Sent => self,
            Step::Send | Step::Failed if self.in_flight.is_none() => self.then(Step::Send),
            _ => self.then(Step::Announce),
        }
    }

    /// The owner certainly has not seen this chunk.
    pub fn is_unseen(&self) -> bool {
        self.reopened().step == Step::Send
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    fn not_sent(retry_after: Option<Duration>) -> SendOutcome {
        SendOutcome::NotSent { problem: Problem::new("", "", ""), retry_after }
    }

    fn outcomes() -> impl Strategy<Value = SendOutcome> {
        prop_oneof![
            Just(SendOutcome::Delivered { provider_id: None }),
            Just(not_sent(None)),
            Just(SendOutcome::Refused(Problem::new("", "", ""))),
            Just(SendOutcome::WindowClosed(Problem::new("", "", ""))),
            Just(SendOutcome::cut_short()),
        ]
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn no_chunk_is_repeated_unannounced(
            script in prop::collection::vec(outcomes(), 1..60),
            mode in prop_oneof![Just(Mode::Review), Just(Mode::Full)],
            restored_before in 0..8_usize,
            kind in prop_oneof![Just(ReplyKind::Answer), Just(ReplyKind::Notice)],
        ) {
            let mut progress = Progress::of(kind);
            let (mut maybe_shown, mut announced) = (false, false);
            for (call, outcome) in script.iter().enumerate() {
                if call == restored_before {
                    (progress, maybe_shown, announced) = (progress.doubted(), true, false);
                }
                if !progress.is_open() {
                    prop_assert_eq!(progress.step == Step::Failed, !maybe_shown);
                    progress = progress.reopened();
                }
                let delivered = matches!(outcome, SendOutcome::Delivered { .. });
                match progress.step {
                    Step::Sent => break,
                    Step::Announce => announced = delivered,
                    _ => {
                        prop_assert!(!maybe_shown || announced);
                        if delivered || matches!(outcome, SendOutcome::Uncertain(_)) {
                            (maybe_shown, announced) = (true, false);
                        }
                    }
                }
                progress = progress.after(outcome, mode, NOW);
            }
        }
    }

    #[test]
    fn every_kind_of_failure_ends() {
        for (outcome, mode, calls, end) in [
            (not_sent(None), Mode::Full, MAX_RETRIES + 1, Step::Failed),
            (SendOutcome::cut_short(), Mode::Full, 1 + MAX_UNCERTAIN_NOTICES, Step::Unknown),
            (SendOutcome::cut_short(), Mode::Review, 1, Step::Unknown),
        ] {
            let tries = std::iter::successors(Some(Progress::default()), |progress| {
                progress.is_open().then(|| progress.after(&outcome, mode, NOW))
            });
            let (made, last) = (0..).zip(tries).last().unwrap();
            assert_eq!((made, last.step), (calls, end));
        }
    }

    #[test]
    fn a_notice_is_repeated_more_often_than_an_answer_and_not_for_ever() {
        for (kind, repeats) in [(ReplyKind::Answer, 1), (ReplyKind::Notice, REPEATS_OF_A_NOTICE as usize)] {
            let tries = std::iter::successors(Some(Progress::of(kind)), |progress| {
                let outcome = match progress.step {
                    Step::Announce => SendOutcome::Delivered { provider_id: None },
                    _ => SendOutcome::cut_short(),
                };
                progress.is_open().then(|| progress.after(&outcome, Mode::Full, NOW))
            });
            assert_eq!(tries.filter(|progress| progress.step == Step::Repeat).count(), repeats);
        }
    }

    #[test]
    fn the_providers_wait_is_kept_unless_the_clock_went_back() {
        let asked = Duration::from_secs(90);
        let progress = Progress::default().after(&not_sent(Some(asked)), Mode::Full, NOW);
        assert_eq!(progress.wait(NOW), Some(asked));
        assert_eq!(progress.wait(NOW + asked), None);
        assert_eq!(progress.wait(NOW - FIRST_RETRY), None);
    }
}
