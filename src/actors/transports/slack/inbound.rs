//! One payload in, from the socket, the webhook or history; the owner's message out, or nothing.

use serde::Deserialize;
use serde_json::Value;

use super::place::{Place, time_of};
use super::{NAME, blocks, text};
use crate::model::approval::Decision;
use crate::model::command::Command;
use crate::model::ids::{ApprovalCode, MessageKey};
use crate::model::message::{Attachment, Body, Content, Inbound, QuoteSource, Quoted, VOICE_NOTE};
use crate::settings::transports::SlackSettings;

/// Slack cuts a long paste near 4,000 characters, without marking it.
const PIECE_LENGTH: usize = 3500;
/// The `callback_id` of a modal that asks for a prompt.
const PROMPT_FORM: &str = "start_turn";

/// What is not needed for binding stays untyped, so that an odd shape cannot lose a message.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Message {
    pub ts: String,
    pub thread_ts: Option<String>,
    pub latest_reply: Option<String>,
    pub user: Option<String>,
    bot_id: Option<String>,
    subtype: Option<String>,
    text: Option<String>,
    pub files: Value,
    attachments: Value,
    pub metadata: Value,
}

pub struct Accepted {
    pub message: Inbound,
    /// `None` for what leaves no message in the channel.
    pub ts: Option<String>,
}

pub struct Parser<'a> {
    pub binding: &'a SlackSettings,
    /// Once `auth.test` has named it.
    pub bot_user: Option<&'a str>,
}

pub fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

impl Parser<'_> {
    pub fn payload(&self, payload: &Value) -> Option<Accepted> {
        match payload["type"].as_str() {
            Some("event_callback") => self.event(payload),
            Some("block_actions") => self.press(payload),
            Some("view_submission") => self.form(payload),
            None if payload["command"].is_string() => self.slash_command(payload),
            _ => None,
        }
    }

    fn is_owner(&self, team: &Value, user: &Value) -> bool {
        *team == self.binding.team_id && *user == self.binding.owner_id
    }

    fn is_bound(&self, team: &Value, user: &Value, channel: &Value) -> Option<()> {
        (self.is_owner(team, user) && *channel == self.binding.channel_id).then_some(())
    }

    fn accept(&self, id: &[&str], place: Place<'_>, body: Body) -> Accepted {
        let key = MessageKey::of(&[&[NAME, &self.binding.team_id, &self.binding.channel_id], id].concat());
        Accepted { message: Inbound { key, conversation: place.conversation(), sent_at: None, body }, ts: None }
    }

    fn top_level(&self) -> Place<'_> {
        Place { channel: &self.binding.channel_id, thread: None }
    }

    fn event(&self, payload: &Value) -> Option<Accepted> {
        let event = &payload["event"];
        self.is_bound(&payload["team_id"], &event["user"], &event["channel"])?;
        // A mention comes as both, under two event ids and one `ts`.
        event["type"].as_str().filter(|kind| matches!(*kind, "message" | "app_mention"))?;
        let bot_user = self.bot_user.or(payload["authorizations"][0]["user_id"].as_str());
        Parser { bot_user, binding: self.binding }.message(&Message::deserialize(event).ok()?)
    }

    /// For a message that is known to be in the bound channel.
    pub fn message(&self, message: &Message) -> Option<Accepted> {
        let is_written =
            matches!(message.subtype.as_deref(), None | Some("file_share" | "thread_broadcast" | "me_message"));
        if !is_written || message.bot_id.is_some() || message.user.as_ref() != Some(&self.binding.owner_id) {
            return None;
        }
        let place = Place::of_message(&self.binding.channel_id, &message.ts, message.thread_ts.as_deref());
        let mut accepted = self.accept(&[&message.ts], place, Body::Written(self.content(message)));
        (accepted.message.sent_at, accepted.ts) = (Some(time_of(&message.ts)?), Some(message.ts.clone()));
        Some(accepted)
    }

    fn content(&self, message: &Message) -> Content {
        let sent = message.text.as_deref().unwrap_or_default();
        let mut content = Content::plain(text::owners_words(sent, self.bot_user));
        content.continues = content.text.chars().count() >= PIECE_LENGTH;
        content.attachments.extend(list(&message.files).map(attachment));
        // The other attachments are previews of links.
        for shared in list(&message.attachments).filter(|it| it["is_share"] == true || it["is_msg_unfurl"] == true) {
            let words = shared["text"].as_str().filter(|words| !words.is_empty()).map(text::decode);
            content.quoted.extend(words.map(|text| Quoted { source: QuoteSource::Forwarded, text }));
            let files = list(&shared["files"]).map(|file| Attachment { is_forwarded: true, ..attachment(file) });
            content.attachments.extend(files);
        }
        match (content.words().is_none() && content.attachments.is_empty(), sent.trim()) {
            (false, _) => {}
            (true, "") => content.attachments.push(Attachment::new("message of an unknown kind", None)),
            // Nothing but a mention of the bot.
            (true, _) => content.text = text::slash_command(""),
        }
        content
    }

    fn slash_command(&self, payload: &Value) -> Option<Accepted> {
        self.is_bound(&payload["team_id"], &payload["user_id"], &payload["channel_id"])?;
        let words = text::slash_command(&text::decode(payload["text"].as_str().unwrap_or_default()));
        let id = ["command", payload["trigger_id"].as_str()?];
        Some(self.accept(&id, self.top_level(), Body::Written(Content::plain(words))))
    }

    fn press(&self, payload: &Value) -> Option<Accepted> {
        self.is_bound(&payload["team"]["id"], &payload["user"]["id"], &payload["channel"]["id"])?;
        let (action, container) = (&payload["actions"][0], &payload["container"]);
        let decision = match action["action_id"].as_str()? {
            blocks::APPROVE => Decision::Approve,
            blocks::DENY => Decision::Deny,
            _ => return None,
        };
        let command = Command::Decide(decision, Some(ApprovalCode::typed(action["value"].as_str()?)));
        let thread_ts = container["thread_ts"].as_str().or(payload["message"]["thread_ts"].as_str());
        let place = Place::of_message(&self.binding.channel_id, container["message_ts"].as_str()?, thread_ts);
        Some(self.accept(&["press", action["action_ts"].as_str()?], place, Body::Pressed(command)))
    }

    /// A modal names no channel. Its `private_metadata` may hold the address that it was opened for.
    fn form(&self, payload: &Value) -> Option<Accepted> {
        let view = &payload["view"];
        if !self.is_owner(&payload["team"]["id"], &payload["user"]["id"]) || view["callback_id"] != PROMPT_FORM {
            return None;
        }
        let opened_for =
            view["private_metadata"].as_str().and_then(|at| Place::of_address(at, &self.binding.channel_id));
        let body = Body::Written(Content::plain(view["state"]["values"]["prompt"]["text"]["value"].as_str()?));
        Some(self.accept(&["form", view["id"].as_str()?], opened_for.unwrap_or(self.top_level()), body))
    }
}

fn attachment(file: &Value) -> Attachment {
    let text = |key: &str| file[key].as_str().map(str::to_owned);
    if file["is_external"] == true {
        return Attachment { name: text("name"), ..Attachment::new("file from another service", None) };
    }
    let kind = match file["mimetype"].as_str().and_then(|mime| mime.split('/').next()) {
        // A clip's own type may say video.
        _ if file["subtype"] == "slack_audio" => VOICE_NOTE,
        Some("image") => "photo",
        Some("audio") => "audio file",
        Some("video") => "video",
        _ => "file",
    };
    let handle = text("url_private_download").or_else(|| text("url_private")).or_else(|| text("id"));
    Attachment { name: text("name"), ..Attachment::new(kind, handle) }
}
