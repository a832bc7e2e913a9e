//! Sorts each event into a prompt, a command or something that must not run. It all happens in
//! the admitting transaction, so an event takes effect exactly once and in order.

use std::time::Duration;

use super::Admit;
use super::commands::{self, Controls, Outcome};
use crate::actors::store::{Db, Draft, Result};
use crate::model::command::Command;
use crate::model::ids::MessageKey;
use crate::model::message::{Age, Body, Content, Conversation, Inbound, MAX_QUEUED_MESSAGES};
use crate::model::problem::Problem;
use crate::render::notices;

pub fn too_old(max_age: Duration, when: &str) -> Problem {
    let limit = jiff::SignedDuration::try_from(max_age).unwrap_or_default();
    Problem::new("too_old", format!("It was more than {limit:#} old when {when}."), "It waits for your go-ahead.")
}

/// Prompts that wait for the owner's go-ahead, gathered so that a run of them gets one notice.
#[derive(Default)]
struct Withheld(Option<(Conversation, Problem, Vec<MessageKey>)>);

impl Withheld {
    fn add(&mut self, db: &Db<'_>, message: &Inbound, problem: Problem) -> Result<()> {
        if self.0.as_ref().is_some_and(|(to, why, _)| *to != message.conversation || *why != problem) {
            self.flush(db)?;
        }
        self.0.get_or_insert_with(|| (message.conversation.clone(), problem, Vec::new())).2.push(message.key.clone());
        Ok(())
    }

    fn flush(&mut self, db: &Db<'_>) -> Result<()> {
        self.0.take().map_or(Ok(()), |(_, problem, keys)| db.set_aside(&keys, &problem))
    }
}

impl Controls {
    pub fn admit_batch(&self, db: &Db<'_>, batch: &Admit) -> Result<()> {
        let account = db.account(&batch.account)?;
        let mut withheld = Withheld::default();
        for message in &batch.messages {
            let age = match message.sent_at.map(|sent_at| (sent_at, account.age(sent_at, db.now, self.max_age))) {
                Some((sent_at, age)) if age != Age::History && db.predates_restore(sent_at)? => Age::BeforeRestore,
                dated => dated.map_or(Age::Fresh, |(_, age)| age),
            };
            self.admit(db, message, age, &mut withheld)?;
        }
        withheld.flush(db)?;
        batch.cursor.iter().try_for_each(|cursor| db.save_cursor(&batch.account, cursor))?;
        if batch.caught_up { db.mark_caught_up(&batch.account) } else { Ok(()) }
    }

    pub fn admit_now(&self, db: &Db<'_>, message: &Inbound) -> Result<()> {
        let mut withheld = Withheld::default();
        self.admit(db, message, Age::Fresh, &mut withheld)?;
        withheld.flush(db)
    }

    fn admit(&self, db: &Db<'_>, message: &Inbound, age: Age, withheld: &mut Withheld) -> Result<()> {
        if db.is_known(&message.key)? {
            return Ok(());
        }
        if age == Age::History {
            log::info!("{}: skipped a message from before the first start", message.conversation.transport);
            return db.admit_completed(message);
        }
        let nothing = Content::default();
        let (content, command) = match &message.body {
            Body::Written(content) => {
                let plain = commands::detach_in_plain_words(db, self, &message.conversation, content)?;
                (content, plain.or_else(|| Command::parse(&content.text)))
            }
            Body::Pressed(command) => (&nothing, Some(command.clone())),
        };
        let steer = matches!(command, Some(Command::Steer(_)));
        let Outcome { answer, buttons, prompt, moved_to } = match command {
            None if age == Age::Fresh && content.is_only_words() => {
                commands::answer_in_plain_words(db, message, &content.text)?
            }
            None => Outcome::prompt(&content.text),
            // A late prompt can wait for a go-ahead, and a late pause still protects.
            Some(command) if age != Age::Fresh && !matches!(command, Command::Steer(_) | Command::Pause) => {
                notices::COMMAND_TOO_OLD.into()
            }
            Some(command) => {
                // The command may be about them.
                withheld.flush(db)?;
                db.audit("command", <&str>::from(&command), Some(&message.conversation), command.keywords())?;
                commands::run(db, self, message, command)?
            }
        };
        if let Some(answer) = answer {
            db.add_reply(&message.conversation, Draft::notice(answer).with_buttons(buttons))?;
        }
        let Some(text) = prompt else { return db.admit_completed(message) };
        let moved = moved_to.map(|conversation| Inbound { conversation, ..message.clone() });
        let message = moved.as_ref().unwrap_or(message);
        let objection = self.objection(age, db.queued_count()?);
        db.admit(message, &Content { text, ..content.clone() }, steer)?;
        match objection {
            Some(problem) => withheld.add(db, message, problem),
            None if db.is_paused()? => {
                withheld.flush(db)?;
                db.hold_waiting(db.session_for(&message.conversation)?.id, &notices::paused())
            }
            None => Ok(()),
        }
    }

    fn objection(&self, age: Age, queued: usize) -> Option<Problem> {
        let (code, message, fix) = match age {
            Age::Stale => {
                let mut problem = too_old(self.max_age, "it reached the bridge");
                problem.fix += " If you have only just sent it, check the clock of the bridge's computer.";
                return Some(problem);
            }
            Age::BeforeRestore => return Some(notices::restored()),
            Age::Misdated => (
                "misdated",
                "It is dated before the bridge's first start.".to_owned(),
                "Check the clock of the bridge's computer.",
            ),
            _ if queued >= MAX_QUEUED_MESSAGES => (
                "queue_full",
                format!("{MAX_QUEUED_MESSAGES} messages are already queued."),
                "Wait until they have run.",
            ),
            _ => return None,
        };
        Some(Problem::new(code, message, fix))
    }
}
