//! A reply's buttons: shown under its last message, and taken away once they would do nothing.

use super::columns;
use super::{Db, Result};
use crate::model::button::Button;
use crate::model::ids::ReplyId;
use crate::model::message::Conversation;

impl Db<'_> {
    pub(super) fn buttons_of(&self, reply: ReplyId) -> Result<Vec<Button>> {
        let sql = "SELECT buttons FROM replies WHERE id = ? AND buttons IS NOT NULL";
        Ok(self.first(sql, [reply], |row| columns::json(row, "buttons"))?.unwrap_or_default())
    }

    pub(super) fn note_button_message(&self, reply: ReplyId, provider_id: Option<&str>) -> Result<()> {
        self.execute("UPDATE replies SET button_message = ? WHERE id = ?", (provider_id, reply)).map(drop)
    }

    pub(super) fn retire_buttons(&self, reply: ReplyId) -> Result<()> {
        self.execute("UPDATE replies SET buttons = NULL WHERE id = ?", [reply]).map(drop)
    }

    /// Those of each reply in the conversation that offers `command` first.
    pub(super) fn retire_buttons_for(&self, command: &str, conversation: &Conversation) -> Result<()> {
        let sql = "UPDATE replies SET buttons = NULL
                   WHERE transport = ? AND address = ? AND buttons IS NOT NULL AND buttons ->> '$[0].command' = ?";
        self.execute(sql, (&conversation.transport, &conversation.address, command)).map(drop)
    }

    /// Messages whose buttons no longer do anything. Each is returned once.
    pub fn take_dead_buttons(&self) -> Result<Vec<(Conversation, String)>> {
        let sql = "SELECT id, transport, address, button_message FROM replies
                   WHERE button_message IS NOT NULL AND buttons IS NULL";
        let dead =
            self.rows(sql, [], |row| Ok((row.get("id")?, columns::conversation(row)?, row.get("button_message")?)))?;
        dead.into_iter()
            .map(|(reply, conversation, message)| {
                self.note_button_message(reply, None).map(|()| (conversation, message))
            })
            .collect()
    }
}
