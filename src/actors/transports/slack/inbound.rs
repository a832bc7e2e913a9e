//! One payload in, from the socket, the webhook or history; the owner's message out, or nothing.

use serde::Deserialize;
use serde_json::{Value, json};

use super::form::{self, Wish};
use super::place::{Place, time_of};
use super::{NAME, blocks, text};
use crate::model::command::Command;
use crate::model::ids::MessageKey;
use crate::model::message::{Attachment, Body, Content, Inbound, QuoteSource, Quoted, VOICE_NOTE};
use crate::settings::transports::SlackSettings;

/// Slack cuts a long paste near 4,000 characters, without marking it.
const PIECE_LENGTH: usize = 3500;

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
    /// The root of the thread that it is in or, for a press at the top level, the message pressed.
    pub root: Option<String>,
    pub form: Option<Wish>,
}

pub struct Parser<'a> {
    pub binding: &'a SlackSettings,
    /// Once `auth.test` has named it.
    pub bot_user: Option<&'a str>,
}

pub fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// `null` if it cannot be read. Our own posts come back with hundreds of blocks, so of a bot's
/// event only the channel is kept.
pub fn read_payload(json: &[u8]) -> Value {
    #[derive(Deserialize)]
    struct Callback {
        event: Event,
    }
    #[derive(Deserialize)]
    struct Event {
        channel: String,
        bot_id: Option<String>,
    }
    match serde_json::from_slice(json) {
        Ok(Callback { event: Event { channel, bot_id: Some(_) } }) => json!({ "event": { "channel": channel } }),
        _ => serde_json::from_slice(json).unwrap_or_default(),
    }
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
        let message = Inbound { key, conversation: place.conversation(), sent_at: None, body };
        Accepted { message, ts: None, root: place.thread.map(str::to_owned), form: None }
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
        let id = action["action_id"].as_str()?;
        let (name, suffix) = id.split_once(':').unwrap_or((id, ""));
        let command = format!("/{name} {}", action["value"].as_str().unwrap_or_default());
        let (ts, thread_ts) = (
            container["message_ts"].as_str()?,
            container["thread_ts"].as_str().or(payload["message"]["thread_ts"].as_str()),
        );
        let place = Place::of_message(&self.binding.channel_id, ts, thread_ts);
        let pressed =
            self.accept(&["press", action["action_ts"].as_str()?], place, Body::Pressed(Command::pressed(&command)));
        let trigger = payload["trigger_id"].as_str().filter(|_| suffix == blocks::OPENS_FORM);
        let form = trigger.map(|trigger| Wish { trigger: trigger.to_owned(), command });
        Some(Accepted { root: Some(thread_ts.unwrap_or(ts).to_owned()), form, ..pressed })
    }

    fn form(&self, payload: &Value) -> Option<Accepted> {
        let view = &payload["view"];
        let (address, text) =
            form::read(view).filter(|_| self.is_owner(&payload["team"]["id"], &payload["user"]["id"]))?;
        let place = Place::of_address(address, &self.binding.channel_id).unwrap_or(self.top_level());
        Some(self.accept(&["form", view["id"].as_str()?], place, Body::Written(Content::plain(text))))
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

#[cfg(test)]
mod tests {
    use testkit::hostile;

    use super::*;
    use crate::settings::Settings;

    #[test]
    fn no_mutant_of_a_capture_breaks_the_parser() {
        let binding = Settings::for_fake(&testkit::slack::Slack::lenient()).slack.unwrap();
        let parser = Parser { binding: &binding, bot_user: Some(testkit::slack::BOT_USER) };
        let payloads: Vec<Value> =
            hostile::json_captures("slack").iter().map(|it| it.get("payload").unwrap_or(it).clone()).collect();
        hostile::fuzz(&payloads, |payload| {
            Some(format!("{:?}", parser.payload(&read_payload(payload.as_bytes()))?.message))
        });
    }
}
