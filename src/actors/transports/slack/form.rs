//! The modal that asks for a prompt. Slack gives it back without a channel, so it carries its address.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::timeout;

use super::Channel;
use super::blocks::plain;
use crate::model::message::Conversation;

const CALLBACK: &str = "start_turn";
/// A trigger lasts 3 s, within which Slack also wants its acknowledgement.
const OPENING_DEADLINE: Duration = Duration::from_millis(2500);

/// A press that asks for the modal.
pub struct Wish {
    pub trigger: String,
    /// What the prompt is to follow.
    pub command: String,
}

/// A submitted modal's address, and its text as the owner could have typed it.
pub fn read(view: &Value) -> Option<(&str, String)> {
    let prompt =
        view["state"]["values"]["prompt"]["text"]["value"].as_str().filter(|_| view["callback_id"] == CALLBACK)?;
    let metadata = view["private_metadata"].as_str().unwrap_or_default();
    Some(match metadata.split_once(' ') {
        Some((address, command)) => (address, format!("{command} {prompt}")),
        None => (metadata, prompt.to_owned()),
    })
}

impl Channel {
    /// False if it did not open.
    pub async fn open_form(&self, Wish { trigger, command }: &Wish, from: &Conversation) -> bool {
        let input = json!({ "type": "plain_text_input", "action_id": "text", "multiline": true });
        let view = json!({
            "type": "modal",
            "callback_id": CALLBACK,
            "private_metadata": format!("{} {command}", from.address),
            "title": plain("Start turn"),
            "submit": plain("Start"),
            "blocks": [{ "type": "input", "block_id": "prompt", "label": plain("Prompt"), "element": input }],
        });
        let params = json!({ "trigger_id": trigger, "view": view });
        let cause = match timeout(OPENING_DEADLINE, self.api.call::<Value>("views.open", &params)).await {
            Ok(Ok(_)) => return true,
            Ok(Err(failure)) => failure.problem.message,
            Err(_) => "Slack did not answer in time.".to_owned(),
        };
        log::warn!("slack: the form did not open: {cause}");
        false
    }
}
