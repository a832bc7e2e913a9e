//! The limits in `docs/limits.md` that only thousands of rows, or days, can reach.

use std::time::Duration;

use super::chat_log::tests::with_db;
use super::{Admission, Db, Draft, Result};
use crate::model::ids::MessageKey;
use crate::model::message::{Body, Content, Conversation, Inbound, LOCAL, MessageState};
use crate::model::notification::Event;
use crate::model::reply::ReplyState;
use crate::model::turn::Fate;
use crate::render::notices;

const DAY: Duration = Duration::from_secs(24 * 3600);

fn chat() -> Conversation {
    Conversation { transport: LOCAL.into(), address: String::new() }
}

fn admit(db: &Db<'_>, number: usize) -> Result<MessageKey> {
    let (key, content) = (MessageKey::of(&[&number.to_string()]), Content::plain("hello"));
    let message = Inbound { key, conversation: chat(), sent_at: None, body: Body::Written(content.clone()) };
    db.adopt_backend(false)?;
    db.add_chat_line(&message.key, &content)?;
    db.admit(&message, &content, false).map(|()| message.key)
}

fn post(db: &Db<'_>, body: &str) -> Result<Admission> {
    db.admit_event(&Event::read(body.as_bytes(), None, None, str::to_owned).unwrap(), u32::MAX)
}

#[test]
fn a_message_that_codex_never_takes_gets_ten_tries() {
    with_db(|db| {
        let (key, session, mut tries) = (admit(db, 0)?, db.shared_session()?.id, 0);
        db.execute("UPDATE sessions SET thread_id = 'thread'", [])?;
        while let Some(claim) = db.claim(session, chat(), false, None)? {
            db.settle(&[claim.submission.id], &Fate::QueuedAgain)?;
            tries += 1;
        }
        assert_eq!((tries, db.message(&key)?.unwrap().state), (10, MessageState::Attention));
        Ok(())
    });
}

#[test]
fn a_reply_and_a_diff_are_cut_between_characters() {
    with_db(|db| {
        db.adopt_backend(false)?;
        let (endless, session) = ("€".repeat(2 << 20), db.shared_session()?.id);
        db.save_diff(session, &endless)?;
        let reply = db.reply(db.add_reply(&chat(), Draft::notice(endless))?.unwrap())?.unwrap().text;
        let diff = db.diff(session)?.unwrap();
        for (text, note, limit) in [(reply, notices::REPLY_CUT, 4 << 20), (diff, notices::DIFF_CUT, 256 << 10)] {
            assert_eq!(text.strip_suffix(note).unwrap().len(), limit / 3 * 3);
        }
        Ok(())
    });
}

#[test]
fn a_thousand_events_can_wait() {
    with_db(|db| {
        for number in 1..=1001 {
            assert_eq!(matches!(post(db, &format!("event {number}"))?, Admission::Stored { .. }), number <= 1000);
        }
        Ok(())
    });
}

#[test]
fn an_event_from_a_clock_far_ahead_hides_no_later_one() {
    with_db(|db| {
        post(&Db { now: db.now + DAY, ..*db }, "the disk is full")?;
        assert!(matches!(post(db, "the disk is full")?, Admission::Stored { duplicate: false, .. }));
        Ok(())
    });
}

#[test]
fn two_hundred_lines_are_shown_and_after_a_week_only_unfinished_work_is_kept() {
    with_db(|db| {
        (0..201).try_for_each(|number| admit(db, number).map(drop))?;
        let states = [ReplyState::Sent, ReplyState::Discarded, ReplyState::Pending, ReplyState::Failed];
        for state in states {
            db.set_reply_state(db.add_reply(&chat(), Draft::notice("text"))?.unwrap(), state)?;
        }
        for (days, lines, replies) in [(6, 200, 4), (8, 0, 2)] {
            Db { now: db.now + DAY * days, ..*db }.forget_finished()?;
            assert_eq!((db.chat_lines()?.len(), db.reply_count(&states)?, db.queued_count()?), (lines, replies, 201));
        }
        Ok(())
    });
}
