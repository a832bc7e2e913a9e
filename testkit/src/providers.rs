//! One fake for each transport.

use crate::bluebubbles::BlueBubbles;
use crate::contract::Provider;
use crate::sendblue::Sendblue;
use crate::slack::Slack;
use crate::teams::Teams;
use crate::telegram::Telegram;
use crate::whatsapp::WhatsApp;

/// `prefer_webhooks` decides where a transport has the choice.
pub fn all(prefer_webhooks: bool) -> Vec<Box<dyn Provider>> {
    let (slack, telegram) = match prefer_webhooks {
        true => (Slack::lenient().with_webhook(), Telegram::lenient().with_webhook()),
        false => (Slack::lenient(), Telegram::lenient()),
    };
    vec![
        Box::new(BlueBubbles::default()),
        Box::new(Sendblue::default()),
        Box::new(slack),
        Box::new(Teams::default()),
        Box::new(telegram),
        Box::new(WhatsApp::default()),
    ]
}
