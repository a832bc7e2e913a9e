//! A transport is on when its section is present.

mod bluebubbles;
mod slack;
mod telegram;

#[cfg(test)]
pub use bluebubbles::DirectChat;
pub use bluebubbles::{BlueBubblesSettings, percent_encoded};
use secrecy::SecretString;
pub use slack::SlackSettings;
pub use telegram::TelegramSettings;

use super::source::Source;
use crate::model::problem::Problem;

#[derive(Debug)]
pub struct TransportSettings {
    pub bluebubbles: Option<BlueBubblesSettings>,
    pub slack: Option<SlackSettings>,
    pub telegram: Option<TelegramSettings>,
}

impl TransportSettings {
    pub(super) fn read(source: &mut Source) -> Result<Self, Problem> {
        Ok(Self {
            bluebubbles: source.read_if_present("bluebubbles", BlueBubblesSettings::read)?,
            slack: source.read_if_present("slack", SlackSettings::read)?,
            telegram: source.read_if_present("telegram", TelegramSettings::read)?,
        })
    }

    pub(super) fn secrets(&self) -> Vec<SecretString> {
        let bluebubbles = self.bluebubbles.iter().flat_map(BlueBubblesSettings::secrets);
        let slack = self.slack.iter().flat_map(SlackSettings::secrets);
        bluebubbles.chain(slack).chain(self.telegram.iter().flat_map(TelegramSettings::secrets)).collect()
    }
}
