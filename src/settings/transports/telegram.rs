use secrecy::{ExposeSecret, SecretString};

use crate::model::problem::Problem;
use crate::settings::source::Section;

#[derive(Clone, Debug)]
pub struct TelegramSettings {
    pub bot_token: SecretString,
    pub bot_id: i64,
    pub owner_id: i64,
    pub chat_id: i64,
    pub api_base: String,
    /// With a secret, updates come to the webhook; without, the bridge polls.
    pub webhook_secret: Option<SecretString>,
    pub webhook_url: Option<String>,
}

fn is_token_text(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-')
}

impl TelegramSettings {
    pub(super) fn read(section: &mut Section) -> Result<Self, Problem> {
        let bot_token = section.text("bot_token")?.ok_or_else(|| section.missing("bot_token"))?;
        let bot_id = bot_token
            .split_once(':')
            .filter(|(id, secret)| is_token_text(id) && is_token_text(secret))
            .and_then(|(id, _)| id.parse().ok())
            .ok_or_else(|| section.invalid("bot_token", "the token from BotFather: digits, a colon, then letters"))?;
        let mut single_id =
            |key| section.parsed::<i64>(key, "exactly one numeric id")?.ok_or_else(|| section.missing(key));
        let (owner_id, chat_id) = (single_id("owner_id")?, single_id("chat_id")?);
        if owner_id <= 0 || owner_id == bot_id {
            return Err(section.invalid("owner_id", "your own user id, not that of a group or of the bot"));
        }
        if chat_id == 0 {
            return Err(section.invalid("chat_id", "the id of one chat"));
        }

        let webhook_secret = section.text("webhook_secret")?;
        if webhook_secret.as_ref().is_some_and(|secret| !is_token_text(secret) || !(8..=256).contains(&secret.len())) {
            return Err(section.invalid("webhook_secret", "8 to 256 letters, digits, hyphens or underscores"));
        }
        let webhook_url = section.text("webhook_url")?;
        if webhook_url.as_ref().is_some_and(|url| !url.starts_with("https://")) {
            return Err(section.invalid("webhook_url", "an https address"));
        }
        if webhook_url.is_some() && webhook_secret.is_none() {
            return Err(section.missing("webhook_secret"));
        }
        Ok(Self {
            bot_token: bot_token.into(),
            bot_id,
            owner_id,
            chat_id,
            api_base: section.api_base("https://api.telegram.org")?,
            webhook_secret: webhook_secret.map(Into::into),
            webhook_url,
        })
    }

    pub(super) fn secrets(&self) -> Vec<SecretString> {
        // The bot's id is public, so the rest of the token is as good as the whole.
        let after_id =
            self.bot_token.expose_secret().split_once(':').map(|(_, rest)| rest).filter(|rest| rest.len() >= 16);
        [Some(self.bot_token.clone()), after_id.map(Into::into), self.webhook_secret.clone()]
            .into_iter()
            .flatten()
            .collect()
    }
}
