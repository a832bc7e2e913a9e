//! The task relay: where answers to turns typed at the desk are forwarded, if anywhere.

use super::{Checked, Db, Result, columns};
use crate::model::message::Conversation;
use crate::model::problem::Problem;
use crate::model::reply::Mode;

const RELAY: &str = "relay";

impl Db<'_> {
    /// Never in review mode, even if full mode left it armed.
    pub fn relay_target(&self) -> Result<Option<Conversation>> {
        Ok(self.fact(RELAY)?.filter(|_| self.mode == Mode::Full))
    }

    /// Arms the relay towards the chat in which the owner last wrote, on `transport` if given.
    pub fn arm_relay(&self, transport: Option<&str>) -> Checked<Conversation> {
        if self.mode != Mode::Full {
            return Ok(Err(Problem::new(
                "wrong_state",
                "The relay needs full mode.",
                "Set `bridge.mode` to \"full\", and restart.",
            )));
        }
        let sql = "SELECT transport, address FROM conversations WHERE transport = coalesce(?, transport)
                   ORDER BY last_seq DESC LIMIT 1";
        let Some(conversation) = self.first(sql, [transport], columns::conversation)? else {
            let fix = "Write to the bridge from the chat that should get the answers.";
            return Ok(Err(Problem::new("wrong_state", "No chat is known to relay to.", fix)));
        };
        self.set_fact(RELAY, &conversation)?;
        Ok(Ok(conversation))
    }

    pub fn disarm_relay(&self) -> Result<()> {
        self.forget_fact(RELAY)
    }
}
