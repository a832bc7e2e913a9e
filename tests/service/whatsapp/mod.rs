//! What is particular to WhatsApp. `contract` holds it to what all transports share.

mod receipts;
mod receiving;
mod sending;

use testkit::contract::{Proof, Provider};
use testkit::whatsapp::WhatsApp;

use crate::contract::Case;

fn started(settings: &[(&str, &str)]) -> Case<WhatsApp> {
    Case::started_with(settings)
}

impl Case<WhatsApp> {
    /// Whatever it is, a signed body gets its 200.
    #[track_caller]
    fn post_signed(&self, body: impl ToString) {
        let body = body.to_string().into_bytes();
        assert_eq!(self.chat.push(&body, Proof::Valid).send(self.bridge.port(), &body), Some(200));
    }
}
