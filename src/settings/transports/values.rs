//! Kinds of value that several transports have.

use std::time::Duration;

use url::form_urlencoded;

use crate::model::problem::Problem;
use crate::settings::source::Section;

/// Fit for both a path and a query.
pub fn percent_encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}

/// Contacts copies a number with spaces, brackets, hyphens and unseen direction marks.
pub fn bare_number(written: &str) -> String {
    let is_layout =
        |c: char| c.is_whitespace() || matches!(c, '(' | ')' | '-' | '.' | '\u{2011}' | '\u{202a}'..='\u{202e}');
    written.replace(is_layout, "")
}

/// Whether these are the digits of a number with its country code.
pub fn is_international(digits: &str) -> bool {
    (7..=15).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit()) && !digits.starts_with('0')
}

pub fn poll_interval(section: &mut Section, default: Duration, shortest: Duration) -> Result<Duration, Problem> {
    let interval = section.duration("poll_interval")?.unwrap_or(default);
    if interval < shortest {
        Err(section.invalid("poll_interval", &format!("at least {shortest:?}")))
    } else {
        Ok(interval)
    }
}
