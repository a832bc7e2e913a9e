//! A card for an answer's first link. It is a courtesy, and is never retried.

use actix::Message;

use super::work::MediaParts;
use crate::actors::Wake;
use crate::actors::store::Draft;
use crate::media::LinkCard;
use crate::model::media::{FileSource, OutgoingFile};
use crate::model::message::Conversation;
use crate::render::{self, notices};

/// An answer has reached the chat.
pub struct AnswerSent {
    pub conversation: Conversation,
    pub markdown: String,
}

impl Message for AnswerSent {
    type Result = ();
}

impl MediaParts {
    pub async fn add_link_card(
        &self,
        AnswerSent { conversation, markdown }: AnswerSent,
    ) -> Result<(), Box<dyn std::error::Error>> {
        let Some(previewer) = &self.previewer else { return Ok(()) };
        let Some(url) = render::first_link(&markdown) else { return Ok(()) };
        let LinkCard { title, description, picture } = previewer.card(&url).await?;
        let mut card = Draft::notice(notices::link_card(&title, description.as_deref(), &url));
        if let Some(picture) = picture {
            let path = self.folders.draft_link_card().keep_as(&picture).await?.path;
            card = card.with_file(OutgoingFile { source: FileSource::LinkCard, path });
        }
        self.store.transact(move |db| db.add_reply(&conversation, card)).await?;
        self.review.do_send(Wake);
        Ok(())
    }
}
