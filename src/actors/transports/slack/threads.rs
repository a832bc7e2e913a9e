//! Sessions' threads. The first message that is posted to one becomes its root, and names the thread
//! in its metadata, so that a root whose answer was lost is found instead of posted again.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::inbound::{Accepted, Message};
use super::place::{Place, ts_before};
use super::{Channel, NAME};
use crate::actors::store::{self, ChatThread, Db};
use crate::actors::transports::failure::Failure;
use crate::model::message::Conversation;

/// The field of a root's metadata that holds the address of its thread.
pub const OPENS: &str = "opens";
/// Unmapped threads that are looked into although their roots are too old for the newest page.
const MAX_RECENT_THREADS: u32 = 100;

pub fn is_in(conversation: &Conversation, channel: &str) -> bool {
    Place::of_address(conversation.opened_from().unwrap_or(&conversation.address), channel).is_some()
}

/// After `slack.channel_id` has changed, sessions get threads in the new channel.
pub fn leave_other_channels(db: &Db<'_>, channel: &str) -> store::Result<()> {
    let threads = db.assigned_chat_threads(NAME)?;
    let mut elsewhere = threads.iter().filter(|thread| !is_in(thread, channel));
    elsewhere.try_for_each(|thread| db.unmap(thread).and_then(|()| db.assign_chat_thread(thread, None)))
}

/// The roots of every mapped thread, and of those in which the owner last wrote.
pub fn known_roots(db: &Db<'_>, channel: &str) -> store::Result<BTreeSet<String>> {
    let mut roots: BTreeSet<String> = db.mapped_chat_threads(NAME)?.into_iter().filter_map(|it| it.root).collect();
    for address in db.recent_addresses(NAME, MAX_RECENT_THREADS)? {
        let conversation = Conversation { transport: NAME.to_owned(), address };
        roots.extend(match db.chat_thread(&conversation)? {
            Some(thread) => thread.root.filter(|_| is_in(&conversation, channel)),
            None => Place::of_address(&conversation.address, channel).and_then(|it| it.thread.map(str::to_owned)),
        });
    }
    Ok(roots)
}

impl Channel {
    /// `None` for the channel itself, and for a session's thread in which nothing has been posted.
    pub async fn root_of(&self, conversation: &Conversation) -> Result<Option<String>, Failure> {
        if conversation.opened_from().is_none() {
            let place = Place::of_address(&conversation.address, &self.settings.channel_id);
            return Ok(place.and_then(|place| place.thread).map(str::to_owned));
        }
        let thread = conversation.clone();
        match self.store.transact(move |db| db.chat_thread(&thread)).await? {
            Some(ChatThread { root: None, tried_at: Some(since), .. }) => {
                self.recover_root(conversation, since).await.map_err(Failure::unprepared)
            }
            thread => Ok(thread.and_then(|thread| thread.root)),
        }
    }

    async fn recover_root(&self, thread: &Conversation, since: Timestamp) -> Result<Option<String>, Failure> {
        let (bot_user, oldest) = (self.identify().await?, ts_before(since));
        let is_root = |message: &Message| opened_by(message, bot_user).as_ref() == Some(thread);
        let root = self.api.pages(self.place(None), &[("oldest", &oldest)]).find(is_root).await?.map(|root| root.ts);
        if let Some(root) = &root {
            self.save_root(thread, root).await?;
        }
        Ok(root)
    }

    pub async fn save_root(&self, thread: &Conversation, root: &str) -> Result<(), Failure> {
        let (thread, root) = (thread.clone(), root.to_owned());
        Ok(self.store.transact(move |db| db.save_root(&thread, &root)).await?)
    }

    /// Gives what happened in a session's thread, or on its root, that thread's own address.
    pub async fn readdress(&self, Accepted { message, root, .. }: &mut Accepted) -> Result<(), Failure> {
        let Some(root) = root.as_deref() else { return Ok(()) };
        let under = root.to_owned();
        let looking = move |db: &Db<'_>| Ok((db.chat_thread_under(NAME, &under)?, db.has_unrecorded_root(NAME)?));
        let thread = match self.store.transact(looking).await? {
            // After a crash, the owner's reply can be here before its root is on record.
            (None, true) => self.adopt_root(root).await?,
            (thread, _) => thread,
        };
        if let Some(thread) = thread.filter(|thread| is_in(thread, &self.settings.channel_id)) {
            message.conversation = thread;
        }
        Ok(())
    }

    async fn adopt_root(&self, root: &str) -> Result<Option<Conversation>, Failure> {
        let (bot_user, up_to_root) = (self.identify().await?, [("latest", root), ("inclusive", "true")]);
        let shown = self.api.pages(self.place(Some(root)), &up_to_root).find(|it: &Message| it.ts == root).await?;
        let named = shown.and_then(|root| opened_by(&root, bot_user));
        let (Some(thread), root) = (named, root.to_owned()) else { return Ok(None) };
        let saving = self.store.transact(move |db| db.save_root(&thread, &root).and_then(|()| db.chat_thread(&thread)));
        Ok(saving.await?.map(|thread| thread.conversation))
    }
}

fn opened_by(message: &Message, bot_user: &str) -> Option<Conversation> {
    let address = message.metadata["event_payload"][OPENS].as_str()?.to_owned();
    (message.user.as_deref() == Some(bot_user)).then(|| Conversation { transport: NAME.to_owned(), address })
}
