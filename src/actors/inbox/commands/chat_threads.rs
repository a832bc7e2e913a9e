//! Where a transport has threads, a session lives in one of its own, whichever conversation chose it.

use super::{Call, Controls, Outcome};
use crate::actors::store::{Db, Draft, Result};
use crate::model::command::{Command, keywords};
use crate::model::message::{Content, Conversation};
use crate::model::session::SessionRecord;
use crate::render::{buttons, escape};

impl Controls {
    fn has_threads(&self, conversation: &Conversation) -> bool {
        self.threaded.contains(&conversation.transport.as_str())
    }
}

/// A thread may have no slash commands, so in a session's own the bare word counts.
pub fn detach_in_plain_words(
    db: &Db<'_>,
    controls: &Controls,
    from: &Conversation,
    content: &Content,
) -> Result<Option<Command>> {
    let is_meant = controls.has_threads(from)
        && content.is_only_words()
        && matches!(keywords(content.text.trim()).as_str(), "detach" | "codex detach")
        && db.session_for(from)?.home.is_some();
    Ok(is_meant.then(|| Command::Detach(String::new())))
}

impl Call<'_> {
    pub fn has_threads(&self) -> bool {
        self.controls.has_threads(self.from)
    }

    /// Maps the session to the thread that it has or had, or else to a new one.
    pub fn seat_in_thread(&self, session: &SessionRecord) -> Result<Outcome> {
        let db = self.db;
        let known = db.chat_thread_of(session.id, &self.from.transport)?;
        let thread = known.clone().map_or_else(|| db.open_chat_thread(self.from), Ok)?;
        let title = session.title.as_ref().map_or("The new session".to_owned(), |it| format!("“{}”", escape(it)));
        if session.home.as_ref() == Some(&thread) {
            db.notify(&thread, format!("{title} goes on here."))?;
        } else {
            self.release(session)?;
            db.map(&thread, session.id)?;
            let greeting = Draft::notice(format!("{title} is in this thread. Reply here to go on."));
            db.add_reply(&thread, greeting.with_buttons(buttons::for_chat_thread()))?;
        }
        // A new thread shows in the channel by itself.
        let is_out_of_sight = thread != *self.from && (known.is_some() || self.from.opened_from().is_some());
        let answer = is_out_of_sight.then(|| format!("{title} has a thread of its own, and goes on there."));
        Ok(Outcome { answer, moved_to: Some(thread), ..Outcome::default() })
    }
}
