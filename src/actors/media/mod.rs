//! The media actor: it fetches a message's attachments before its turn, and makes link cards.

mod cards;
mod work;

use std::rc::Rc;

use actix::{Actor, AsyncContext, Context, Handler, ResponseActFuture, fut};
pub use cards::AnswerSent;
pub use work::MediaParts;

use super::supervision::supervised;
use super::transports::media_link::{Download, LoadManaged, Transcribe};
use super::{Wake, respond};
use crate::model::media::{LoadedFile, SavedFile};
use crate::model::problem::Problem;

pub struct Media(pub Rc<MediaParts>);

type Response<T> = ResponseActFuture<Media, Result<T, Problem>>;

impl Actor for Media {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Self::Context) {
        self.0.health.ready();
        context.spawn(fut::wrap_future(self.0.clone().keep_fetching()));
        context.spawn(fut::wrap_future(self.0.clone().keep_sweeping()));
    }
}

supervised!(Media);

impl Handler<Wake> for Media {
    type Result = ();

    fn handle(&mut self, _: Wake, _: &mut Self::Context) {
        self.0.woken.notify_one();
    }
}

impl Handler<Download> for Media {
    type Result = Response<SavedFile>;

    fn handle(&mut self, Download { transport, file_id }: Download, _: &mut Self::Context) -> Self::Result {
        let media = self.0.clone();
        respond(async move { media.download(transport, &file_id).await })
    }
}

impl Handler<LoadManaged> for Media {
    type Result = Response<LoadedFile>;

    fn handle(&mut self, LoadManaged(path): LoadManaged, _: &mut Self::Context) -> Self::Result {
        let media = self.0.clone();
        respond(async move { media.load_managed(path).await })
    }
}

impl Handler<Transcribe> for Media {
    type Result = Response<String>;

    fn handle(&mut self, Transcribe(path): Transcribe, _: &mut Self::Context) -> Self::Result {
        let media = self.0.clone();
        respond(async move { media.transcribe(path).await })
    }
}

impl Handler<AnswerSent> for Media {
    type Result = ();

    fn handle(&mut self, answer: AnswerSent, context: &mut Self::Context) {
        let media = self.0.clone();
        context.spawn(fut::wrap_future(async move {
            if let Err(why) = media.add_link_card(answer).await {
                log::info!("no link card: {why}");
            }
        }));
    }
}
