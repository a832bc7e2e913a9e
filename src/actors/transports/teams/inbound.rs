//! One authenticated activity in: whose it is, and what it asks for.

use bytes::Bytes;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::api::Route;
use super::consent::Consent;
use super::{NAME, content};
use crate::model::command::Command;
use crate::model::ids::MessageKey;
use crate::model::message::{Body, Conversation, Inbound};
use crate::settings::transports::TeamsSettings;

/// Just what binds an activity, so that one with unreadable content still gets a notice.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    #[serde(default)]
    pub service_url: String,
    #[serde(default)]
    pub channel_id: String,
    #[serde(rename = "type")]
    kind: String,
    name: Option<String>,
    id: Option<String>,
    timestamp: Option<String>,
    #[serde(default)]
    from: Party,
    #[serde(default)]
    conversation: Party,
    channel_data: Option<ChannelData>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Party {
    id: String,
    aad_object_id: Option<String>,
    tenant_id: Option<String>,
}

#[derive(Clone, Deserialize)]
struct ChannelData {
    tenant: Option<Party>,
}

pub enum Event {
    Message(Inbound),
    Consent(Consent),
    /// An edit, a reaction, an installation and the like.
    Other,
}

impl Envelope {
    /// On other channels the client chooses `from`.
    pub fn is_from_teams(&self) -> bool {
        self.channel_id == "msteams"
    }

    pub fn is_card_action(&self) -> bool {
        self.is_invoke("adaptiveCard/action")
    }

    fn is_invoke(&self, name: &str) -> bool {
        self.kind == "invoke" && self.name.as_deref() == Some(name)
    }

    /// The error tells an owner who is setting up which id to correct.
    pub fn check_binding(&self, settings: &TeamsSettings) -> Result<(), String> {
        let in_data = self.channel_data.as_ref().and_then(|data| Some(&data.tenant.as_ref()?.id));
        let tenants: Vec<&String> = in_data.into_iter().chain(&self.conversation.tenant_id).collect();
        let sender = self.from.aad_object_id.as_deref().unwrap_or_default();
        if !self.is_from_teams() {
            Err(format!("it came through {:?}, not Teams", self.channel_id))
        } else if tenants.is_empty() || !tenants.iter().all(|id| id.eq_ignore_ascii_case(&settings.tenant_id)) {
            Err(format!("its tenant {tenants:?} is not `teams.tenant_id`"))
        } else if !sender.eq_ignore_ascii_case(&settings.owner_id) {
            Err(format!("its sender {sender:?} is not `teams.owner_id`"))
        } else if !settings.binds(&self.conversation.id) {
            Err(format!("the owner's conversation {:?} is not `teams.conversation_id`", self.conversation.id))
        } else {
            Ok(())
        }
    }

    /// The sender's object id, and the conversation's id.
    pub fn parties(&self) -> Option<(&str, &str)> {
        Some((self.from.aad_object_id.as_deref()?, &self.conversation.id))
    }

    pub fn route(&self) -> Route {
        Route { service_url: self.service_url.clone(), recipient: self.from.id.clone() }
    }

    /// `json` is the whole activity. Its HTML can be slow to parse, so that is done off the actors' thread.
    pub async fn event(&self, json: &Bytes, settings: &TeamsSettings) -> Event {
        let (envelope, json, app_id) = (self.clone(), json.clone(), settings.app_id.clone());
        crate::blocking(move || envelope.read_event(&json, &app_id)).await
    }

    fn read_event(&self, json: &[u8], app_id: &str) -> Event {
        let activity: Value = serde_json::from_slice(json).unwrap_or_default();
        let conversation = Conversation { transport: NAME.to_owned(), address: self.conversation.id.clone() };
        let value = &activity["value"];
        let body = match self.kind.as_str() {
            _ if self.is_invoke("fileConsent/invoke") => {
                return Consent::given(&activity, conversation).map_or(Event::Other, Event::Consent);
            }
            _ if self.is_card_action() => pressed(&value["action"]["verb"], &value["action"]["data"]["request"]),
            "message" if value.is_object() => pressed(&value["action"], &value["request"]),
            "message" => Some(Body::Written(content::of(&activity))),
            _ => None,
        };
        body.zip(self.id.as_ref()).map_or(Event::Other, |(body, id)| {
            Event::Message(Inbound {
                key: MessageKey::of(&[NAME, app_id, &conversation.address, id]),
                conversation,
                sent_at: self.timestamp.as_ref().and_then(|text| text.parse::<Timestamp>().ok()),
                body,
            })
        })
    }
}

fn pressed(verb: &Value, arguments: &Value) -> Option<Body> {
    Some(Body::Pressed(Command::pressed(&format!("/{} {}", verb.as_str()?, arguments.as_str()?))))
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use testkit::hostile;

    use super::*;
    use crate::settings::Settings;

    #[test]
    fn an_activity_is_read_off_the_callers_thread() {
        let teams = testkit::teams::Teams::default();
        let settings = Settings::for_fake(&teams).teams.unwrap();
        let json = Bytes::from(teams.capture("01-personal-text").to_string());
        let envelope: Envelope = serde_json::from_slice(&json).unwrap();
        tokio::runtime::Builder::new_current_thread().max_blocking_threads(1).build().unwrap().block_on(async {
            let (occupant, occupied) = std::sync::mpsc::channel::<()>();
            tokio::task::spawn_blocking(move || occupied.recv());
            let mut reading = Box::pin(envelope.event(&json, &settings));
            assert!(reading.as_mut().now_or_never().is_none());
            drop(occupant);
            assert!(matches!(reading.await, Event::Message(_)));
        });
    }

    #[test]
    fn no_mutant_of_a_capture_breaks_the_parser() {
        let settings = Settings::for_fake(&testkit::teams::Teams::default()).teams.unwrap();
        hostile::fuzz(&hostile::json_captures("teams"), |body| {
            let envelope: Envelope = serde_json::from_str(body).ok()?;
            envelope.check_binding(&settings).ok()?;
            let Event::Message(message) = envelope.read_event(body.as_bytes(), &settings.app_id) else { return None };
            Some(format!("{message:?}"))
        });
    }
}
