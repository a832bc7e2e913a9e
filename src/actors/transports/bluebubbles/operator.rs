//! What the operator may do in the bound chat, and every reason to refuse it.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::api::MISSING;
use super::outbound::Outgoing;
use super::{Chat, LONGEST_TEXT, NAME};
use crate::actors::answers_with;
use crate::actors::store::SeenMessage;
use crate::actors::transports::CALL_DEADLINE;
use crate::actors::transports::failure::{Failure, Verdict};
use crate::actors::transports::media_link::{Download, LoadManaged, Transcribe};
use crate::model::media::SavedFile;
use crate::model::problem::Problem;
use crate::model::reply::Mode;

const LISTED_MESSAGES: u32 = 100;
/// With `-` in front, each takes its tapback away.
const REACTIONS: [&str; 6] = ["love", "like", "dislike", "laugh", "emphasize", "question"];

/// The caller names the chat, so that a script written for one chat never acts on the next.
pub struct Operate {
    pub chat_guid: String,
    pub action: Action,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Action {
    Text {
        text: String,
    },
    Reply {
        message_guid: String,
        text: String,
    },
    Attachment {
        #[schema(value_type = String)]
        path: PathBuf,
    },
    Voice {
        #[schema(value_type = String)]
        path: PathBuf,
    },
    Reaction {
        message_guid: String,
        reaction: String,
    },
    Read {
        message_guid: Option<String>,
    },
    Played {
        message_guid: String,
    },
    Typing {},
    Download {
        attachment_guid: String,
    },
    Transcribe {
        attachment_guid: String,
    },
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum Outcome {
    Sent {
        message_guid: Option<String>,
    },
    Saved(SavedFile),
    Transcribed {
        #[schema(value_type = String)]
        path: PathBuf,
        transcript: String,
    },
    Done {},
}

/// The latest messages on which the operator may act.
pub struct ListSeen;

answers_with! {
    Operate => Outcome,
    ListSeen => Vec<SeenMessage>,
}

impl Action {
    fn shows_in_the_chat(&self) -> bool {
        !matches!(self, Self::Download { .. } | Self::Transcribe { .. })
    }

    fn needs_private_api(&self) -> bool {
        self.shows_in_the_chat() && !matches!(self, Self::Text { .. } | Self::Attachment { .. })
    }

    fn message_guid(&self) -> Option<&str> {
        match self {
            Self::Reply { message_guid, .. } | Self::Reaction { message_guid, .. } | Self::Played { message_guid } => {
                Some(message_guid)
            }
            Self::Read { message_guid } => message_guid.as_deref(),
            _ => None,
        }
    }
}

fn not_seen(what: &str) -> Problem {
    let message = format!("That {what} has not been seen in the bound chat.");
    Problem::new("not_found", message, "/bluebubbles/messages lists those that have.")
}

impl Chat {
    pub async fn list_seen(&self) -> Result<Vec<SeenMessage>, Problem> {
        let account = self.intake.account.clone();
        self.store.transact(move |db| db.latest_seen(&account, LISTED_MESSAGES)).await
    }

    pub async fn operate(&self, Operate { chat_guid, action }: Operate) -> Result<Outcome, Problem> {
        self.permit(&chat_guid, &action).await?;
        match action {
            Action::Text { text } => self.send_directly(Outgoing::Text(&self.fit_to_send(&text)?)).await,
            Action::Reply { message_guid, text } => {
                self.send_directly(Outgoing::Reply { text: &self.fit_to_send(&text)?, to: &message_guid }).await
            }
            Action::Attachment { path } => {
                self.send_directly(Outgoing::File(&self.media.load.send(LoadManaged(path)).await??)).await
            }
            Action::Voice { path } => self.send_voice(path).await,
            Action::Reaction { message_guid, reaction } => self.react(&message_guid, &reaction).await,
            Action::Read { message_guid } => self.signal("read", message_guid).await,
            Action::Played { message_guid } => self.signal("played", Some(message_guid)).await,
            Action::Typing {} => self.signal("typing", None).await,
            Action::Download { attachment_guid } => self.download(attachment_guid).await.map(Outcome::Saved),
            Action::Transcribe { attachment_guid } => {
                let path = self.download(attachment_guid).await?.path;
                let transcript = self.media.transcribe.send(Transcribe(path.clone())).await??;
                Ok(Outcome::Transcribed { path, transcript: self.secrets.mask(&transcript) })
            }
        }
    }

    async fn permit(&self, chat_guid: &str, action: &Action) -> Result<(), Problem> {
        if self.mode != Mode::Full && action.shows_in_the_chat() {
            let fix = "Confirm a pending reply instead, or set `bridge.mode` to \"full\" and restart.";
            return Err(Problem::new("wrong_state", "Review mode sends nothing directly.", fix));
        }
        if !self.settings.chat.has_guid(chat_guid) {
            let fix = "Name the chat that `bluebubbles.chat_guid` names.";
            return Err(Problem::new("chat_changed", "That is not the bound chat.", fix));
        }
        if let Some(guid) = action.message_guid()
            && !self.has_seen_message(guid).await?
        {
            return Err(not_seen("message"));
        }
        // Without it the server answers 500, which would read as a send that may have arrived.
        if action.needs_private_api() && !self.api.has_private_api().await? {
            return Err(Problem::new(
                "private_api_missing",
                "This needs BlueBubbles' Private API, which is off or whose helper is not connected.",
                "Turn it on in BlueBubbles Server's settings. Texts and attachments work without it.",
            ));
        }
        Ok(())
    }

    fn fit_to_send(&self, text: &str) -> Result<String, Problem> {
        let (text, limit) = (self.secrets.mask(text), LONGEST_TEXT);
        if text.trim().is_empty() {
            Err(Problem::new("invalid_request", "The text is empty.", "Send some text."))
        } else if text.encode_utf16().count() > limit {
            Err(Problem::new("too_large", format!("The text is over {limit} characters."), "Send it in pieces."))
        } else {
            Ok(text)
        }
    }

    /// Makes one try: whether to make another is the caller's decision.
    async fn send_directly(&self, outgoing: Outgoing<'_>) -> Result<Outcome, Problem> {
        let began = Timestamp::now();
        let guid = match self.send(outgoing).await {
            Err(Failure { problem, verdict: Verdict::Uncertain }) => {
                let fix = "It may still arrive: look in the chat before you send it again.";
                self.find(outgoing, began).await.ok_or_else(|| Problem::new("send_uncertain", problem.message, fix))?
            }
            sent => sent?,
        };
        Ok(Outcome::Sent { message_guid: Some(guid) })
    }

    async fn send_voice(&self, path: PathBuf) -> Result<Outcome, Problem> {
        let file = self.media.load.send(LoadManaged(path)).await??;
        if !file.mime.starts_with("audio/") {
            return Err(Problem::new("file_refused", "The file is not audio.", "Use an MP3 or CAF file."));
        }
        self.send_directly(Outgoing::Voice(&file)).await
    }

    async fn react(&self, message_guid: &str, reaction: &str) -> Result<Outcome, Problem> {
        if !REACTIONS.contains(&reaction.strip_prefix('-').unwrap_or(reaction)) {
            let fix = format!("Use one of {}, with `-` in front to remove it.", REACTIONS.join(", "));
            return Err(Problem::new("invalid_request", "There is no such reaction.", fix));
        }
        let guid = self.guid().await?;
        let body =
            json!({ "chatGuid": guid, "selectedMessageGuid": message_guid, "reaction": reaction, "partIndex": 0 });
        Ok(self.call(&["message", "react"], &body).await?)
    }

    async fn signal(&self, route: &str, message_guid: Option<String>) -> Result<Outcome, Problem> {
        let body = message_guid.map_or_else(|| json!({}), |guid| json!({ "messageGuid": guid }));
        match self.call(&["chat", &self.find_guid().await?, route], &body).await {
            // The chat was just found, so it is the route that is missing.
            Err(failure) if failure.problem.code == MISSING => Err(Problem::new(
                "not_supported",
                format!("This BlueBubbles Server has no `{route}` route."),
                "docs/bluebubbles.md names the fork that has it.",
            )),
            answer => Ok(answer?),
        }
    }

    async fn call(&self, path: &[&str], body: &Value) -> Result<Outcome, Failure> {
        self.api.finish::<Option<Value>>(self.api.post(path).send_json(body), CALL_DEADLINE).await?;
        Ok(Outcome::Done {})
    }

    async fn download(&self, guid: String) -> Result<SavedFile, Problem> {
        let (account, file_id) = (self.intake.account.clone(), guid.clone());
        if !self.store.transact(move |db| db.has_seen_attachment(&account, &guid)).await? {
            return Err(not_seen("attachment"));
        }
        self.media.download.send(Download { transport: NAME, file_id }).await?
    }
}
