//! Sorts each event into a prompt, a command or something that must not run. It all happens in
//! the admitting transaction, so an event takes effect exactly once and in order.

use jiff::Timestamp;

use super::commands::{self, Controls, Lookups, Outcome};
use crate::actors::store::{Db, Draft, Result};
use crate::model::command::Command;
use crate::model::ids::MessageKey;
use crate::model::message::{Age, Body, Content, Conversation, Inbound, MAX_QUEUED_MESSAGES};
use crate::model::problem::Problem;
use crate::render::notices;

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

pub struct Triage<'a> {
    pub db: &'a Db<'a>,
    pub controls: &'a Controls,
    pub lookups: &'a Lookups,
}

impl Triage<'_> {
    pub fn admit_batch(&self, account: &str, messages: &[Inbound]) -> Result<()> {
        let (db, account) = (self.db, self.db.account(account)?);
        self.admit_all(messages, |sent_at| {
            let age = account.age(sent_at, db.now, self.controls.max_age);
            Ok(if age != Age::History && db.predates_restore(sent_at)? { Age::BeforeRestore } else { age })
        })
    }

    pub fn admit_now(&self, messages: &[Inbound]) -> Result<()> {
        self.admit_all(messages, |_| Ok(Age::Fresh))
    }

    fn admit_all(&self, messages: &[Inbound], age_of: impl Fn(Timestamp) -> Result<Age>) -> Result<()> {
        let mut withheld = Withheld::default();
        for message in messages {
            self.admit(message, message.sent_at.map_or(Ok(Age::Fresh), &age_of)?, &mut withheld)?;
        }
        withheld.flush(self.db)
    }

    fn admit(&self, message: &Inbound, age: Age, withheld: &mut Withheld) -> Result<()> {
        let Self { db, controls, lookups } = *self;
        if db.is_known(&message.key)? {
            return Ok(());
        }
        if age == Age::History {
            log::info!("{}: skipped a message from before the first start", message.conversation.transport);
            return db.admit_completed(message);
        }
        let nothing = Content::default();
        let content = if let Body::Written(content) = &message.body { content } else { &nothing };
        let plain = commands::detach_in_plain_words(db, controls, &message.conversation, content)?;
        let command = plain.or_else(|| message.command());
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
                commands::run(db, controls, lookups, message, command)?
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
                let mut problem = notices::too_old(self.controls.max_age, "it reached the bridge");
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
