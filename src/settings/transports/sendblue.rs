use std::time::Duration;

use secrecy::SecretString;

use super::values::{bare_number, is_international, poll_interval};
use crate::model::problem::Problem;
use crate::settings::source::Section;

const DEFAULT_POLL_INTERVAL: Duration = Duration::from_secs(5);
/// Keeps the bridge within the account's 100 list requests in 10 s.
const SHORTEST_POLL_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Clone, Debug)]
pub struct SendblueSettings {
    pub api_key: SecretString,
    pub api_secret: SecretString,
    /// The Sendblue line.
    pub number: String,
    pub owner_number: String,
    pub api_base: String,
    pub poll_interval: Duration,
    pub unicode_styles: bool,
}

/// It travels in a header, and a shorter one would be masked inside ordinary words.
fn read_key(section: &mut Section, key: &'static str) -> Result<SecretString, Problem> {
    let text = section.text(key)?.ok_or_else(|| section.missing(key))?;
    if text.len() < 8 || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(section.invalid(key, "as Sendblue's dashboard shows it: at least 8 characters, and no spaces"));
    }
    Ok(text.into())
}

/// In E.164.
fn read_number(section: &mut Section, key: &'static str) -> Result<String, Problem> {
    let number = bare_number(&section.text(key)?.ok_or_else(|| section.missing(key))?);
    if !number.strip_prefix('+').is_some_and(is_international) {
        return Err(section.invalid(key, r#"one number with its country code, such as "+12025550123""#));
    }
    Ok(number)
}

impl SendblueSettings {
    pub(super) fn read(section: &mut Section) -> Result<Self, Problem> {
        let settings = Self {
            api_key: read_key(section, "api_key")?,
            api_secret: read_key(section, "api_secret")?,
            number: read_number(section, "number")?,
            owner_number: read_number(section, "owner_number")?,
            api_base: section.api_base("https://api.sendblue.co")?,
            poll_interval: poll_interval(section, DEFAULT_POLL_INTERVAL, SHORTEST_POLL_INTERVAL)?,
            unicode_styles: section.parsed("unicode_styles", "true or false")?.unwrap_or(true),
        };
        if settings.owner_number == settings.number {
            return Err(section.invalid("owner_number", "your own number, not that of the Sendblue line"));
        }
        Ok(settings)
    }

    pub(super) fn secrets(&self) -> [SecretString; 2] {
        [self.api_key.clone(), self.api_secret.clone()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::source::Source;

    const VALID: &str = "[sendblue]\napi_key = 'hunter2-key'\napi_secret = 'hunter2-secret'\n\
                         number = '+12025550100'\nowner_number = '+12025550123'\n";

    fn read(text: &str) -> Result<SendblueSettings, Problem> {
        Source::new(text, std::iter::empty())?.section("sendblue").read(SendblueSettings::read)
    }

    #[test]
    fn errors_name_the_key_and_never_the_value() {
        for (from, to, key) in [
            ("hunter2-key", "hunter2", "api_key"),
            ("hunter2-secret", "hunter2 secret", "api_secret"),
            ("'+12025550100'", "+12025550100", "number"),
            ("+12025550123", "(202) 555-0123", "owner_number"),
            ("+12025550123", "+12025550123,+12025550199", "owner_number"),
            ("+12025550123", "+12025550100", "owner_number"),
            ("]\n", "]\npoll_interval = '1ms'\n", "poll_interval"),
            ("]\n", "]\nunicode_styles = 'bold'\n", "unicode_styles"),
        ] {
            let error = read(&VALID.replace(from, to)).unwrap_err().to_string();
            assert!(error.contains(&format!("sendblue.{key} ")) && !error.contains("hunter2"), "{to}: {error}");
        }
    }
}
