use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};

use super::values::{bare_number, percent_encoded, poll_interval};
use crate::model::problem::Problem;
use crate::settings::source::Section;

/// A shorter secret would be masked inside ordinary words.
const SHORTEST_SECRET: usize = 8;
const DEFAULT_POLL_INTERVAL: Duration = Duration::from_secs(15);
const SHORTEST_POLL_INTERVAL: Duration = Duration::from_millis(100);
/// macOS 26 renames every chat from the first to the second.
const SERVICES: [&str; 2] = ["iMessage", "any"];

#[derive(Clone, Debug)]
pub struct BlueBubblesSettings {
    pub password: SecretString,
    pub webhook_secret: SecretString,
    pub chat: DirectChat,
    pub owner_handle: String,
    pub api_base: String,
    pub poll_interval: Duration,
    pub unicode_styles: bool,
}

/// An iMessage chat with one person, under either of its GUIDs.
#[derive(Clone, Debug)]
pub struct DirectChat {
    /// The other party, in lower case.
    pub address: String,
}

impl DirectChat {
    pub fn from_guid(guid: &str) -> Option<Self> {
        let (service, address) = guid.split_once(";-;")?;
        let is_imessage = SERVICES.iter().any(|known| known.eq_ignore_ascii_case(service));
        (is_imessage && is_handle(address)).then(|| Self { address: address.to_ascii_lowercase() })
    }

    pub fn has_guid(&self, guid: &str) -> bool {
        Self::from_guid(guid).is_some_and(|other| other.address == self.address)
    }

    pub fn guids(&self) -> [String; 2] {
        SERVICES.map(|service| format!("{service};-;{}", self.address))
    }
}

/// One number in international form, or one e-mail address.
fn is_handle(text: &str) -> bool {
    let is_word =
        |word: &str| !word.is_empty() && !word.contains(|c: char| c.is_whitespace() || matches!(c, '@' | ',' | ';'));
    match text.split_once('@') {
        Some((name, domain)) => is_word(name) && is_word(domain),
        None => {
            text.strip_prefix('+').is_some_and(|digits| digits.len() > 1 && digits.bytes().all(|b| b.is_ascii_digit()))
        }
    }
}

impl BlueBubblesSettings {
    pub(super) fn read(section: &mut Section) -> Result<Self, Problem> {
        let mut required = |key| section.text(key)?.ok_or_else(|| section.missing(key));
        let (password, webhook_secret) = (required("password")?, required("webhook_secret")?);
        let (chat_guid, owner_handle) = (required("chat_guid")?, required("owner_handle")?);
        for (key, secret) in [("password", &password), ("webhook_secret", &webhook_secret)] {
            if secret.chars().count() < SHORTEST_SECRET {
                return Err(section.invalid(key, &format!("at least {SHORTEST_SECRET} characters long")));
            }
        }
        // The server shows a webhook's address in its settings and its log.
        if webhook_secret == password {
            return Err(section.invalid("webhook_secret", "different from the password"));
        }
        let chat = DirectChat::from_guid(&chat_guid).ok_or_else(|| {
            section.invalid("chat_guid", r#"one iMessage chat that is not a group, such as "any;-;+12025550123""#)
        })?;
        let owner_handle = if owner_handle.contains('@') { owner_handle } else { bare_number(&owner_handle) };
        if !is_handle(&owner_handle) {
            return Err(section.invalid("owner_handle", r#"one e-mail address, or one number such as "+12025550123""#));
        }
        Ok(Self {
            password: password.into(),
            webhook_secret: webhook_secret.into(),
            chat,
            owner_handle: owner_handle.to_ascii_lowercase(),
            api_base: section.api_base("http://127.0.0.1:1234")?,
            poll_interval: poll_interval(section, DEFAULT_POLL_INTERVAL, SHORTEST_POLL_INTERVAL)?,
            unicode_styles: section.parsed("unicode_styles", "true or false")?.unwrap_or(true),
        })
    }

    /// Both travel in addresses, so they can also turn up encoded.
    pub(super) fn secrets(&self) -> Vec<SecretString> {
        let forms = [&self.password, &self.webhook_secret].into_iter().flat_map(|secret| {
            let encoded = percent_encoded(secret.expose_secret());
            [secret.clone(), encoded.replace("%20", "+").into(), encoded.into()]
        });
        forms.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Secrets;
    use crate::settings::source::Source;

    const VALID: &str = "[bluebubbles]\npassword = 'hunter2 &/é'\nwebhook_secret = 'hunter2+hook='\n\
                         chat_guid = 'iMessage;-;Owner@example.com'\nowner_handle = '+12025550123'\n";

    fn read(text: &str) -> Result<BlueBubblesSettings, Problem> {
        Source::new(text, std::iter::empty())?.section("bluebubbles").read(BlueBubblesSettings::read)
    }

    #[test]
    fn a_chat_has_two_guids_and_no_more() {
        let chat = read(VALID).unwrap().chat;
        assert!(chat.has_guid("any;-;owner@example.com") && chat.has_guid("iMessage;-;OWNER@example.com"));
        for other in ["SMS;-;owner@example.com", "any;+;owner@example.com", "any;-;owner@example.com.example", ""] {
            assert!(!chat.has_guid(other), "{other}");
        }
    }

    #[test]
    fn secrets_are_masked_as_they_appear_in_addresses() {
        let secrets = Secrets::new(read(VALID).unwrap().secrets());
        for form in ["hunter2 &/é", "hunter2%20%26%2F%C3%A9", "hunter2+%26%2F%C3%A9", "hunter2%2Bhook%3D"] {
            assert_eq!(secrets.mask(form), "[secret]");
        }
    }

    #[test]
    fn errors_name_the_key_and_never_the_value() {
        for (from, to, key) in [
            ("hunter2 &/é", "hunter2", "password"),
            ("hunter2+hook=", "hunter2 &/é", "webhook_secret"),
            ("webhook_secret =", "# ", "webhook_secret"),
            ("iMessage;-;", "iMessage;+;", "chat_guid"),
            ("iMessage;-;", "SMS;-;", "chat_guid"),
            (".com'", ".com,any;-;+12025550199'", "chat_guid"),
            ("'+12025550123'", "+12025550123", "owner_handle"),
            ("+12025550123", "+12025550123,+12025550199", "owner_handle"),
            ("+12025550123", "(202) 555-0123", "owner_handle"),
            ("]\n", "]\npoll_interval = '1ms'\n", "poll_interval"),
        ] {
            let error = read(&VALID.replace(from, to)).unwrap_err().to_string();
            assert!(error.contains(&format!("bluebubbles.{key}")) && !error.contains("hunter2"), "{to}: {error}");
        }
    }
}
