//! How a browser becomes the operator: a one-time code is traded for a pass.
//!
//! The page sends its pass as a bearer token. A cookie would also go to every other server on
//! loopback, and along with requests that other pages make.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use hmac::{Hmac, KeyInit, Mac};
use jiff::{SignedDuration, Timestamp};
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;

use crate::actors::transports::is_secret;
use crate::model::ids::random_hex;

const CODE_LIFE: SignedDuration = SignedDuration::from_mins(15);
const PASS_LIFE: SignedDuration = SignedDuration::from_hours(7 * 24);
const MAX_CODES: usize = 16;

pub struct Operator {
    token: SecretString,
    /// With their ends, oldest first.
    codes: Mutex<VecDeque<(SecretString, Timestamp)>>,
}

impl Operator {
    pub fn new(token: SecretString) -> Self {
        Self { token, codes: Mutex::default() }
    }

    pub fn has_token(&self, given: &str) -> bool {
        is_secret(given.as_bytes(), &self.token)
    }

    pub fn has_pass(&self, given: &str, now: Timestamp) -> bool {
        let end = given.split_once('.').and_then(|(end, _)| end.parse().ok());
        end.is_some_and(|end| now.as_second() < end && is_secret(given.as_bytes(), &self.pass(end).into()))
    }

    pub fn new_code(&self, now: Timestamp) -> String {
        let (code, mut codes) = (random_hex::<16>(), self.codes());
        if codes.len() == MAX_CODES {
            codes.pop_front();
        }
        codes.push_back((code.clone().into(), now + CODE_LIFE));
        code
    }

    pub fn redeem(&self, given: &str, now: Timestamp) -> Option<String> {
        let mut codes = self.codes();
        let place = codes.iter().position(|(code, _)| is_secret(given.as_bytes(), code))?;
        codes.remove(place).filter(|(_, end)| now < *end).map(|_| self.pass((now + PASS_LIFE).as_second()))
    }

    /// Signed, not stored: it outlasts a restart, and dies with the operator token.
    fn pass(&self, end: i64) -> String {
        let mut mac = Hmac::<Sha256>::new_from_slice(self.token.expose_secret().as_bytes()).expect("any key length");
        mac.update(format!("console until {end}").as_bytes());
        format!("{end}.{}", hex::encode(mac.finalize().into_bytes()))
    }

    fn codes(&self) -> MutexGuard<'_, VecDeque<(SecretString, Timestamp)>> {
        self.codes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_and_passes_end_and_cannot_be_stretched() {
        let (operator, now) = (Operator::new("token".into()), Timestamp::UNIX_EPOCH);
        assert_eq!(operator.redeem(&operator.new_code(now), now + CODE_LIFE), None);
        let code = operator.new_code(now);
        let pass = operator.redeem(&code, now).unwrap();
        assert_eq!(operator.redeem(&code, now), None);

        assert!(operator.has_pass(&pass, now) && !operator.has_pass(&pass, now + PASS_LIFE));
        assert!(!operator.has_pass(&format!("9{pass}"), now));
        assert!(!Operator::new("another".into()).has_pass(&pass, now));
    }

    #[test]
    fn a_seventeenth_code_ends_the_first() {
        let (operator, now) = (Operator::new("token".into()), Timestamp::UNIX_EPOCH);
        let codes: Vec<String> = (0..17).map(|_| operator.new_code(now)).collect();
        assert_eq!(codes.iter().rposition(|code| operator.redeem(code, now).is_none()), Some(0));
    }
}
