//! Setting up Sendblue.

use async_trait::async_trait;
use jiff::Timestamp;

use super::NAME;
use super::api::Api;
use super::record::Record;
use crate::actors::transports::guide::{Contact, Field, Guide, Heard, Introduction, LOOK_BACK, PublicAddress, present};
use crate::model::message::{Body, Conversation, Inbound};
use crate::model::problem::Problem;
use crate::settings::transports::SendblueSettings;

pub const GUIDE: Guide = Guide {
    name: NAME,
    title: "iMessage through Sendblue",
    needs: "a Sendblue line; no Mac",
    preparation: "Sendblue's dashboard shows your line's number, the API key and the API secret.\n\
                  On the free plan, add your own number there as a verified contact.",
    carrier: "Sendblue",
    fields: &[
        Field::new("number", "The Sendblue line's number, with + and its country code"),
        Field::new("api_key", "The API key"),
        Field::new("api_secret", "The API secret"),
    ],
    generated: &[],
    binding: &[("owner_number", "+10000000")],
    public_address: PublicAddress::Optional,
    contact: |all| {
        let settings = present(&all.transports.sendblue);
        Ok(Box::new(Line { api: Api::new(&settings, &all.secrets_with([]))?, settings }))
    },
};

struct Line {
    api: Api,
    settings: SendblueSettings,
}

impl Line {
    fn hear(&self, record: &Record) -> Option<Heard> {
        // An e-mail address cannot be bound.
        let number = Some(&record.from_number).filter(|number| number.starts_with('+'))?;
        let binding = SendblueSettings { owner_number: number.clone(), ..self.settings.clone() };
        let body = Body::Written(record.content().filter(|_| record.is_owners(&binding))?);
        let conversation = Conversation { transport: NAME.to_owned(), address: number.clone() };
        Some(Heard {
            binding: vec![("owner_number", number.into())],
            sender_id: number.clone(),
            sender_name: None,
            chat: "a private chat".to_owned(),
            message: Inbound { key: record.key(), conversation, sent_at: record.sent_at(), body },
        })
    }
}

#[async_trait(?Send)]
impl Contact for Line {
    async fn introduce(&self) -> Result<Introduction, Problem> {
        self.listen().await?;
        Ok(Introduction::at(format!("{} by iMessage, from your number", self.settings.number)))
    }

    async fn listen(&self) -> Result<Vec<Heard>, Problem> {
        let page = self.api.messages(&[("is_outbound", "false")], Timestamp::now() - LOOK_BACK, 0).await?;
        Ok(page.records.iter().filter_map(|record| self.hear(record)).collect())
    }
}
