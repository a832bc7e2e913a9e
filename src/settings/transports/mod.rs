//! A transport is on when its section is present.

mod bluebubbles;
mod sendblue;
mod slack;
mod teams;
mod telegram;
mod values;
mod whatsapp;

pub use bluebubbles::{BlueBubblesSettings, DirectChat};
use secrecy::SecretString;
pub use sendblue::SendblueSettings;
pub use slack::SlackSettings;
pub use teams::{TeamsSettings, without_thread};
pub use telegram::TelegramSettings;
pub use values::percent_encoded;
pub use whatsapp::{WhatsAppOwner, WhatsAppSettings};

use super::source::Source;
use crate::model::problem::Problem;

#[derive(Debug)]
pub struct TransportSettings {
    pub bluebubbles: Option<BlueBubblesSettings>,
    pub sendblue: Option<SendblueSettings>,
    pub slack: Option<SlackSettings>,
    pub teams: Option<TeamsSettings>,
    pub telegram: Option<TelegramSettings>,
    pub whatsapp: Option<WhatsAppSettings>,
}

impl TransportSettings {
    pub(super) fn read(source: &mut Source) -> Result<Self, Problem> {
        Ok(Self {
            bluebubbles: source.read_if_present("bluebubbles", BlueBubblesSettings::read)?,
            sendblue: source.read_if_present("sendblue", SendblueSettings::read)?,
            slack: source.read_if_present("slack", SlackSettings::read)?,
            teams: source.read_if_present("teams", TeamsSettings::read)?,
            telegram: source.read_if_present("telegram", TelegramSettings::read)?,
            whatsapp: source.read_if_present("whatsapp", WhatsAppSettings::read)?,
        })
    }

    /// Where the bridge can write unprompted. `None` if only a message from the owner tells.
    pub fn bound_address(&self, transport: &str) -> Option<String> {
        match transport {
            "bluebubbles" => Some(self.bluebubbles.as_ref()?.chat.address.clone()),
            "sendblue" => Some(self.sendblue.as_ref()?.owner_number.clone()),
            "slack" => Some(self.slack.as_ref()?.channel_id.clone()),
            "telegram" => Some(self.telegram.as_ref()?.chat_id.to_string()),
            "whatsapp" => self.whatsapp.as_ref()?.owner.address(),
            _ => None,
        }
    }

    pub(super) fn secrets(&self) -> Vec<SecretString> {
        let bluebubbles = self.bluebubbles.iter().flat_map(BlueBubblesSettings::secrets);
        let slack = self.slack.iter().flat_map(SlackSettings::secrets);
        let teams = self.teams.iter().map(|teams| teams.app_secret.clone());
        let whatsapp = self.whatsapp.iter().flat_map(WhatsAppSettings::secrets);
        bluebubbles
            .chain(self.sendblue.iter().flat_map(SendblueSettings::secrets))
            .chain(slack)
            .chain(teams)
            .chain(whatsapp)
            .chain(self.telegram.iter().flat_map(TelegramSettings::secrets))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use testkit::contract::Provider;

    use super::*;

    /// The fake's settings, with its owner's number as Contacts copies it.
    fn pasted(fake: &dyn Provider, number: &str) -> TransportSettings {
        let text = fake.settings().replace(&format!("'{number}'"), "'\u{202a}+1\u{a0}(202) 555\u{2011}0142\u{202c}'");
        TransportSettings::read(&mut Source::new(&text, std::iter::empty()).unwrap()).unwrap()
    }

    #[test]
    fn a_number_can_be_pasted_from_contacts() {
        use testkit::{bluebubbles, sendblue, whatsapp};
        let numbers = [
            pasted(&bluebubbles::BlueBubbles::default(), bluebubbles::OWNER).bluebubbles.unwrap().owner_handle,
            pasted(&sendblue::Sendblue::default(), sendblue::OWNER).sendblue.unwrap().owner_number,
            pasted(&whatsapp::WhatsApp::default(), whatsapp::OWNER).whatsapp.unwrap().owner.number.unwrap(),
        ];
        assert_eq!(numbers, ["+12025550142", "+12025550142", "12025550142"]);
    }
}
