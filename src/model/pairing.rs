//! The one-time code by which the owner shows which sender and chat are theirs.

use std::collections::HashMap;

use subtle::ConstantTimeEq;

const DIGITS: usize = 8;
/// After this many wrong codes a sender is ignored, so that one stranger cannot end the pairing.
const WRONG_PER_SENDER: usize = 5;
pub const WRONG_IN_ALL: usize = 25;

pub struct Pairing {
    code: String,
    wrong: HashMap<String, usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Right,
    Wrong,
    NoCode,
    /// Its sender has no tries left.
    Ignored,
    /// The code is void.
    TooManyWrong,
}

impl Pairing {
    pub fn new(random: u64) -> Self {
        Self { code: format!("{:0DIGITS$}", random % 10u64.pow(DIGITS as u32)), wrong: HashMap::new() }
    }

    pub fn code(&self) -> &str {
        &self.code
    }

    /// Only the digits count, since a phone or a link adds to them. A message is thus one try at most.
    pub fn judge(&mut self, sender: &str, text: &str) -> Verdict {
        let digits: String = text.chars().filter(char::is_ascii_digit).collect();
        if self.is_void() {
            Verdict::TooManyWrong
        } else if self.wrong.get(sender) == Some(&WRONG_PER_SENDER) {
            Verdict::Ignored
        } else if digits.len() != DIGITS {
            Verdict::NoCode
        } else if digits.as_bytes().ct_eq(self.code.as_bytes()).into() {
            Verdict::Right
        } else {
            *self.wrong.entry(sender.to_owned()).or_default() += 1;
            if self.is_void() { Verdict::TooManyWrong } else { Verdict::Wrong }
        }
    }

    fn is_void(&self) -> bool {
        self.wrong.values().sum::<usize>() >= WRONG_IN_ALL
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_code_counts_as_phones_send_it_but_not_among_others() {
        let judge = |text| Pairing::new(1_234_567).judge("owner", text);
        for text in ["01234567", " 0123 4567.\n", "/start 01234567", "0123-4567"] {
            assert_eq!(judge(text), Verdict::Right, "{text}");
        }
        for text in ["1234567", "01234567 76543210", "hello", ""] {
            assert_eq!(judge(text), Verdict::NoCode, "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn the_code_works_exactly_while_tries_are_left(random: u64, senders in prop::collection::vec(0..7u8, 0..60)) {
            let mut pairing = Pairing::new(random);
            let (code, other) = (pairing.code().to_owned(), Pairing::new(random ^ 1).code);
            for sender in &senders {
                prop_assert_ne!(pairing.judge(&sender.to_string(), &other), Verdict::Right);
            }
            let tries = |sender| senders.iter().filter(|it| **it == sender).count().min(WRONG_PER_SENDER);
            let has_tries = tries(0) < WRONG_PER_SENDER && (0..7).map(tries).sum::<usize>() < WRONG_IN_ALL;
            prop_assert_eq!(pairing.judge("0", &code) == Verdict::Right, has_tries);
        }
    }
}
