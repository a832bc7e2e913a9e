//! One chunk or gesture as one activity.

use std::rc::Rc;

use serde_json::{Value, json};

use super::api::with_attachment;
use super::markup::DIALECT;
use super::{Bot, consent};
use crate::actors::transports::failure::{Failure, Verdict};
use crate::actors::transports::{Gesture, GestureKind, Payload, SendChunk};
use crate::model::button::Button;
use crate::model::message::Conversation;
use crate::model::reply::StyledText;

/// Microsoft advises 80 KB for an activity, counted as UTF-16.
const MAX_ACTIVITY_LENGTH: usize = 40_000;

impl Bot {
    /// Returns the activity's id.
    pub async fn send(&self, chunk: &SendChunk) -> Result<Option<String>, Failure> {
        let activity = match &chunk.payload {
            Payload::Text { body, buttons } if buttons.is_empty() => text(body)?,
            Payload::Text { body, buttons } => card(&body.text, buttons),
            Payload::File(file) => consent::offer(file, chunk.reply, chunk.conversation.address.starts_with("a:"))?,
        };
        self.post(&chunk.conversation, None, activity).await
    }

    pub async fn gesture(self: Rc<Self>, Gesture { conversation, kind }: Gesture) {
        let posted = match kind {
            // A channel does not show it.
            GestureKind::Typing if conversation.address.contains(";messageid=") => return,
            GestureKind::Typing => self.post(&conversation, None, json!({ "type": "typing" })).await,
            GestureKind::RemoveButtons { provider_id } => {
                self.post(&conversation, Some(&provider_id), card("This request is closed.", &[])).await
            }
        };
        if let Err(failure) = posted {
            log::debug!("teams: a gesture failed: {}", failure.problem.message);
        }
    }

    pub async fn post(
        &self,
        Conversation { address, .. }: &Conversation,
        replacing: Option<&str>,
        activity: Value,
    ) -> Result<Option<String>, Failure> {
        if !self.settings.binds(address) {
            return Err(Failure::chat_changed("teams.conversation_id"));
        }
        if self.route.borrow().is_none() {
            let account = self.intake.account.clone();
            let stored = self.store.transact(move |db| db.cursor(&account)).await?;
            self.route.replace_with(|route| route.take().or_else(|| serde_json::from_str(&stored?).ok()));
        }
        let route = self.route.borrow().clone().ok_or_else(|| {
            Verdict::WindowClosed.because("no_route", "This bot has not heard from you yet.", "Write to it in Teams.")
        })?;
        self.api.send(&route, address, replacing, activity).await
    }
}

fn text(body: &StyledText) -> Result<Value, Failure> {
    let (format, text) =
        if body.spans.is_empty() { ("plain", body.text.clone()) } else { ("markdown", DIALECT.mark_up(body)) };
    let activity = json!({ "type": "message", "textFormat": format, "text": text });
    if activity.to_string().encode_utf16().count() > MAX_ACTIVITY_LENGTH {
        return Err(Failure::too_long());
    }
    Ok(activity)
}

/// A text run, unlike a text block, reads no Markdown.
fn card(text: &str, buttons: &[Button]) -> Value {
    let action = |button: &Button| {
        let (verb, arguments) = button.parts();
        json!({ "type": "Action.Execute", "title": button.label, "verb": verb, "data": { "request": arguments } })
    };
    let actions: Vec<Value> = buttons.iter().map(action).collect();
    let body = json!([{ "type": "RichTextBlock", "inlines": [{ "type": "TextRun", "text": text }] }]);
    with_attachment(json!({
        "contentType": "application/vnd.microsoft.card.adaptive",
        "content": { "type": "AdaptiveCard", "version": "1.5", "body": body, "actions": actions },
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::actors::transports::failure::Verdict;
    use crate::model::reply::{Span, Style};

    #[test]
    fn a_message_that_its_marks_make_too_long_is_sent_in_another_form() {
        let spans = vec![Span { range: 0..1, style: Style::Bold }];
        let body = StyledText { text: format!("a{}", "*".repeat(15_999)), spans };
        assert_eq!(text(&body).unwrap_err().verdict, Verdict::Unfit);
        assert!(text(&StyledText::plain(body.text)).is_ok());
    }
}
