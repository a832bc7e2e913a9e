//! The limits in `docs/limits.md` that only thousands of rows, or days, can reach.

use std::time::Duration;

use super::chat_log::tests::with_db;
use super::{Admission, AuditPage, Db, Draft, Result};
use crate::model::ids::MessageKey;
use crate::model::message::{Body, Content, Conversation, Inbound, LOCAL, MessageState};
use crate::model::notification::{Choice, Event, Judgement, source_name};
use crate::model::reply::ReplyState;
use crate::model::turn::Fate;
use crate::render::notices;

const DAY: Duration = Duration::from_secs(24 * 3600);

fn chat() -> Conversation {
    Conversation { transport: LOCAL.into(), address: String::new() }
}

fn admit(db: &Db<'_>, text: impl ToString) -> Result<MessageKey> {
    let (key, content) = (MessageKey::of(&[&text.to_string()]), Content::plain(text.to_string()));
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
fn a_turn_takes_the_latest_twenty_notifications_and_the_messages_that_fit() {
    with_db(|db| {
        let keys = [admit(db, "a".repeat(600_000))?, admit(db, "b".repeat(600_000))?];
        for number in 1..=21 {
            post(db, &format!("event {number}"))?;
            let judged =
                Judgement { decision: Choice::Send, message: format!("news {number}."), reason: String::new() };
            db.decide_event(&db.next_event()?.unwrap(), &Ok(judged), &chat())?;
        }
        db.execute("UPDATE replies SET state = 'sent' WHERE id > 0", [])?;
        db.execute("UPDATE sessions SET thread_id = 'thread'", [])?;
        let claim = db.claim(db.shared_session()?.id, chat(), false, None)?.unwrap();
        assert_eq!(
            keys.map(|key| db.message(&key).unwrap().unwrap().state),
            [MessageState::Claimed, MessageState::Admitted]
        );

        db.return_notifications(&claim.submission.id)?;
        let context = db.take_sent_notifications(&claim.submission)?.unwrap().text;
        assert!(context.matches("news").count() == 20 && !context.contains("news 1."), "{context}");
        Ok(())
    });
}

#[test]
fn a_repeat_is_known_for_a_while_and_a_source_is_cut() {
    with_db(|db| {
        let minute = Duration::from_secs(60);
        for (body, within, beyond) in [("no id", minute * 9, minute * 11), (r#"{"event_id":1}"#, DAY * 89, DAY * 91)] {
            for (later, is_repeat) in [(Duration::ZERO, false), (within, true), (beyond, false)] {
                let admission = post(&Db { now: db.now + later, ..*db }, body)?;
                assert!(matches!(admission, Admission::Stored { duplicate, .. } if duplicate == is_repeat), "{body}");
            }
        }
        assert_eq!(source_name(&"a".repeat(41)), "a".repeat(40));
        Ok(())
    });
}

#[test]
fn an_audit_entry_is_cut() {
    with_db(|db| {
        db.audit("command", "long", None, &"é".repeat(2001))?;
        assert_eq!(db.audit_page(&AuditPage { limit: None, before: None, kind: None })?[0].detail, "é".repeat(2000));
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
