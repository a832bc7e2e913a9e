//! A transport is on when its section is present.

mod telegram;

use secrecy::SecretString;
pub use telegram::TelegramSettings;

use super::source::Source;
use crate::model::problem::Problem;

#[derive(Debug)]
pub struct TransportSettings {
    pub telegram: Option<TelegramSettings>,
}

impl TransportSettings {
    pub(super) fn read(source: &mut Source) -> Result<Self, Problem> {
        Ok(Self { telegram: source.read_if_present("telegram", TelegramSettings::read)? })
    }

    pub(super) fn secrets(&self) -> Vec<SecretString> {
        self.telegram.iter().flat_map(TelegramSettings::secrets).collect()
    }
}
