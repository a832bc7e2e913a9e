//! A transport is on when its section is present.

mod bluebubbles;
mod telegram;

#[cfg(test)]
pub use bluebubbles::DirectChat;
pub use bluebubbles::{BlueBubblesSettings, percent_encoded};
use secrecy::SecretString;
pub use telegram::TelegramSettings;

use super::source::Source;
use crate::model::problem::Problem;

#[derive(Debug)]
pub struct TransportSettings {
    pub bluebubbles: Option<BlueBubblesSettings>,
    pub telegram: Option<TelegramSettings>,
}

impl TransportSettings {
    pub(super) fn read(source: &mut Source) -> Result<Self, Problem> {
        Ok(Self {
            bluebubbles: source.read_if_present("bluebubbles", BlueBubblesSettings::read)?,
            telegram: source.read_if_present("telegram", TelegramSettings::read)?,
        })
    }

    pub(super) fn secrets(&self) -> Vec<SecretString> {
        let bluebubbles = self.bluebubbles.iter().flat_map(BlueBubblesSettings::secrets);
        bluebubbles.chain(self.telegram.iter().flat_map(TelegramSettings::secrets)).collect()
    }
}
