//! Whose the bot's token is.

use serde::Deserialize;

use super::api::Api;
use crate::actors::transports::failure::Failure;
use crate::model::problem::Problem;
use crate::settings::transports::SlackSettings;

#[derive(Deserialize)]
pub struct Identity {
    pub team_id: String,
    /// The bot's own.
    pub user_id: String,
}

impl Identity {
    pub async fn of(api: &Api) -> Result<Self, Failure> {
        api.query("auth.test", &[]).await
    }

    pub fn confirm(&self, binding: &SlackSettings) -> Result<(), Problem> {
        let (message, key) = if self.team_id != binding.team_id {
            (format!("The bot's token is for the workspace {}.", self.team_id), "team_id")
        } else if self.user_id == binding.owner_id {
            ("The owner's id is that of the bot.".to_owned(), "owner_id")
        } else {
            return Ok(());
        };
        Err(Problem::new("wrong_binding", message, format!("Correct `slack.{key}`, and restart.")))
    }
}
