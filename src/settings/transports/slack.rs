use std::time::Duration;

use secrecy::SecretString;

use super::values::poll_interval;
use crate::model::problem::Problem;
use crate::settings::source::Section;

const POLL_INTERVAL: Duration = Duration::from_secs(120);
const SHORTEST_POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Debug)]
pub struct SlackSettings {
    pub bot_token: SecretString,
    /// Turns Socket Mode on.
    pub app_token: Option<SecretString>,
    /// Turns the webhook on.
    pub signing_secret: Option<SecretString>,
    pub team_id: String,
    pub owner_id: String,
    pub channel_id: String,
    pub api_base: String,
    /// How often the channel is read for messages that Slack did not push.
    pub poll_interval: Duration,
}

fn secret(
    section: &mut Section,
    key: &'static str,
    prefix: &str,
    expected: &str,
) -> Result<Option<SecretString>, Problem> {
    match section.text(key)? {
        Some(text) if !text.starts_with(prefix) || text.len() < 8 || !text.bytes().all(|c| c.is_ascii_graphic()) => {
            Err(section.invalid(key, expected))
        }
        text => Ok(text.map(Into::into)),
    }
}

/// In capitals, as events have it.
fn id(section: &mut Section, key: &'static str, initials: &[char], expected: &str) -> Result<String, Problem> {
    let written = section.text(key)?.ok_or_else(|| section.missing(key))?;
    let id = written.to_ascii_uppercase();
    // Small letters without a digit are a name, such as "general".
    let is_id = id.chars().all(|c| c.is_ascii_alphanumeric()) && (written == id || id.contains(char::is_numeric));
    if is_id && id.starts_with(initials) { Ok(id) } else { Err(section.invalid(key, expected)) }
}

impl SlackSettings {
    pub(super) fn read(section: &mut Section) -> Result<Self, Problem> {
        let bot_token = secret(section, "bot_token", "xoxb-", "the Bot User OAuth Token, which starts with xoxb-")?;
        let settings = Self {
            bot_token: bot_token.ok_or_else(|| section.missing("bot_token"))?,
            app_token: secret(section, "app_token", "xapp-", "an app-level token, which starts with xapp-")?,
            signing_secret: secret(section, "signing_secret", "", "the app's Signing Secret")?,
            team_id: id(section, "team_id", &['T'], "the id of one workspace, which starts with T")?,
            owner_id: id(section, "owner_id", &['U', 'W'], "your own member id, which starts with U or W")?,
            channel_id: id(
                section,
                "channel_id",
                &['C', 'D', 'G'],
                "the id of one channel, which starts with C, D or G",
            )?,
            api_base: section.api_base("https://slack.com/api")?,
            poll_interval: poll_interval(section, POLL_INTERVAL, SHORTEST_POLL_INTERVAL)?,
        };
        if settings.app_token.is_none() && settings.signing_secret.is_none() {
            return Err(section.missing("app_token (Socket Mode) or slack.signing_secret (Events API)"));
        }
        Ok(settings)
    }

    pub(super) fn secrets(&self) -> Vec<SecretString> {
        [Some(&self.bot_token), self.app_token.as_ref(), self.signing_secret.as_ref()]
            .into_iter()
            .flatten()
            .cloned()
            .collect()
    }
}
