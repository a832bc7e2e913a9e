//! A transport's way into the inbox.

use actix::Recipient;

use crate::actors::inbox::Admit;
use crate::fault;
use crate::model::message::Inbound;
use crate::model::problem::Problem;

#[derive(Clone)]
pub struct Intake {
    inbox: Recipient<Admit>,
    /// Names the binding in the store, so that nothing read under one counts under the next.
    pub account: String,
}

impl Intake {
    pub fn new(inbox: &Recipient<Admit>, account: String) -> Self {
        Self { inbox: inbox.clone(), account }
    }

    /// Returns once they are on disk. [`Admit`] explains the arguments.
    pub async fn admit(&self, messages: Vec<Inbound>, caught_up: bool, cursor: Option<String>) -> Result<(), Problem> {
        let has_messages = !messages.is_empty();
        self.inbox.send(Admit { account: self.account.clone(), messages, caught_up, cursor }).await??;
        if has_messages {
            fault::point("transport.admitted");
        }
        Ok(())
    }

    /// For a transport that has changed a reply: the inbox wakes whoever passes it on.
    pub async fn wake(&self) -> Result<(), Problem> {
        self.admit(Vec::new(), false, None).await
    }
}
