//! The webhook: Meta's handshake, its signature, and storing a batch before it is acknowledged.

use std::rc::Rc;
use std::time::Duration;

use actix_web::http::Method;
use secrecy::SecretString;
use tokio::sync::Notify;
use url::form_urlencoded;

use super::Line;
use super::inbound::{self, Batch, Heard};
use super::outbound::Unanswered;
use crate::actors::transports::receiving::keep_receiving;
use crate::actors::transports::{Acknowledgement, Webhook, is_secret, is_signature};
use crate::model::delivery::{Receipt, Report};
use crate::model::message::{Body, Inbound, QuoteSource, Quoted};
use crate::model::problem::Problem;
use crate::settings::transports::WhatsAppSettings;

/// An expired token stops sends while messages still arrive, so it is looked for.
const TOKEN_CHECK: Duration = Duration::from_secs(300);

/// Over the bytes as they came: Meta's JSON does not survive being written again.
fn is_signed(body: &[u8], header: &[u8], secret: &SecretString) -> bool {
    header.strip_prefix(b"sha256=").is_some_and(|signature| is_signature(signature, &[body], secret))
}

pub fn shake_hands(query: &str, settings: &WhatsAppSettings) -> Result<Acknowledgement, Problem> {
    let value = |key| form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == key).map(|pair| pair.1);
    match (value("hub.mode").as_deref(), value("hub.verify_token"), value("hub.challenge")) {
        (Some("subscribe"), Some(token), Some(challenge)) if is_secret(token.as_bytes(), &settings.verify_token) => {
            Ok(Acknowledgement::Text(challenge.into_owned()))
        }
        _ => Err(Problem::new(
            "forbidden",
            "The verify token is missing or wrong.",
            "Give Meta the value of `whatsapp.verify_token`.",
        )),
    }
}

pub fn authenticate(webhook: &Webhook, settings: &WhatsAppSettings) -> Result<(), Problem> {
    let signature = webhook.headers.get("x-hub-signature-256");
    if signature.is_some_and(|header| is_signed(&webhook.body, header.as_bytes(), &settings.app_secret)) {
        return Ok(());
    }
    let fix = "`whatsapp.app_secret` must be the app secret from Meta's dashboard.";
    Err(Problem::new("unauthorized", "A webhook's signature was missing or wrong.", fix))
}

impl Line {
    pub async fn keep_checking(self: Rc<Self>) {
        keep_receiving(&self.health, &Notify::new(), async || {
            // Records the first start, even if Meta cannot be reached yet.
            self.intake.admit(Vec::new(), true, None).await?;
            self.api.check().await?;
            Ok(TOKEN_CHECK)
        })
        .await;
    }

    pub async fn receive(&self, webhook: &Webhook) -> Result<Acknowledgement, Problem> {
        if webhook.method == Method::GET {
            return shake_hands(&webhook.query, &self.settings);
        }
        authenticate(webhook, &self.settings).inspect_err(|problem| self.health.remark(&problem.to_string()))?;
        let Batch { messages, receipts, strangers } = inbound::parse(&webhook.body, &self.settings);
        for stranger in strangers {
            // For an owner whose binding is wrong.
            let [number, id] = [stranger.number, stranger.user_id].map(Option::unwrap_or_default);
            self.health.remark(&format!("Ignored a message from number {number:?}, user id {id:?}: not the owner."));
        }
        let has_changed_a_reply = !receipts.is_empty() && self.take_receipts(receipts).await?;
        if let Some(latest) = messages.last() {
            self.unanswered.replace(Some(Unanswered::new(&latest.id)));
            let admit = async |messages| self.intake.admit(messages, true, None).await;
            self.stragglers.in_order(self.with_quotes(messages).await?, admit).await?;
        } else if has_changed_a_reply {
            self.intake.wake().await?;
        }
        Ok(Acknowledgement::Empty)
    }

    /// True if a reply has changed.
    async fn take_receipts(&self, receipts: Vec<Receipt>) -> Result<bool, Problem> {
        for receipt in &receipts {
            match &receipt.report {
                Report::Failed(outcome) => outcome.problem().iter().for_each(|why| self.health.remark(&why.message)),
                Report::Accepted | Report::Arrived => self.health.clear("sending"),
            }
        }
        self.store
            .transact(move |db| receipts.iter().try_fold(false, |changed, next| Ok(db.take_receipt(next)? | changed)))
            .await
    }

    /// A reply names the message that it quotes, and only our own are on record.
    async fn with_quotes(&self, heard: Vec<Heard>) -> Result<Vec<Inbound>, Problem> {
        let mut messages = Vec::new();
        for Heard { mut message, replies_to, .. } in heard {
            if let (Body::Written(content), Some(id)) = (&mut message.body, replies_to) {
                let conversation = message.conversation.clone();
                let text = self.store.transact(move |db| db.sent_text(&conversation, &id)).await?;
                content.quoted.extend(text.map(|text| Quoted { source: QuoteSource::RepliedTo, text }));
            }
            messages.push(message);
        }
        Ok(messages)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The vector is pywa's.
    #[test]
    fn the_signature_covers_the_bytes_and_not_their_meaning() {
        let header = b"sha256=ec94fd94997eb1b7d992126ddc74d7ad00090508ef5d118f6338f79360397ed5";
        let secret = "example-app-secret".into();
        assert!(is_signed(br#"{"text":"caf\u00e9"}"#, header, &secret));
        assert!(!is_signed(r#"{"text":"café"}"#.as_bytes(), header, &secret));
        for cut in [0, 7, 9, header.len() - 2] {
            assert!(!is_signed(br#"{"text":"caf\u00e9"}"#, &header[..cut], &secret));
        }
    }
}
