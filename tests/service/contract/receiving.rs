use testkit::contract::{Intake, Origin, Proof};
use testkit::fake::{Fault, Faults};

use super::Case;
use crate::prompts;

impl Case {
    #[track_caller]
    fn post(&self, body: &[u8], proof: Proof) -> u16 {
        self.chat.push(body, proof).send(self.bridge.port(), body).expect("an answer from the webhook")
    }
}

pub fn only_the_owner_in_the_bound_conversation_is_heard(mut case: Case) {
    case.start();
    case.chat.exchange("hello", "echo: hello");
    for origin in [Origin::Stranger, Origin::Elsewhere, Origin::Ourselves] {
        case.chat.deliver(&case.chat.event(origin, &format!("from {origin:?}")));
        case.chat.deliver(&case.chat.event(origin, "/status"));
    }
    // A transport that reads the chat's history at its start meets them all again.
    case.stop();
    case.start();
    case.assert_answered(&["hello"]);
}

pub fn an_event_needs_its_proof(mut case: Case) {
    case.start();
    let terms = case.chat.terms();
    let body = |text: &str| case.chat.event(Origin::Owner, text).to_string().into_bytes();
    let Intake::Webhook { proof_expires, .. } = terms.intake else {
        assert_eq!(case.bridge.request(&format!("/webhook/{}", terms.name), Some(&body("forged")), &[]).0, 404);
        return case.assert_answered(&[]);
    };
    for proof in [Proof::Wrong, Proof::Missing].into_iter().chain(proof_expires.then_some(Proof::Expired)) {
        assert!(matches!(case.post(&body(&format!("{proof:?}")), proof), 401 | 403), "{proof:?}");
    }
    let proven = body("proven");
    let push = case.chat.push(&proven, Proof::Valid);
    for _original_and_replay in 0..2 {
        assert_eq!(push.send(case.bridge.port(), &proven), Some(200));
        case.chat.await_shown(0, "echo: proven");
    }
    case.assert_answered(&["proven"]);
}

pub fn a_malformed_or_oversized_body_does_no_harm(mut case: Case) {
    case.start();
    match case.chat.terms().intake {
        Intake::Webhook { max_bytes, .. } => {
            // A 5xx would have the provider post it again and again.
            for body in [&b"{not json"[..], b"", b"[]", b"{}", b"\xff\xfe", &[b'['; 100_000]] {
                let status = case.post(body, Proof::Valid);
                assert!(matches!(status, 200 | 400..=403), "{status} for {:?}", &body[..body.len().min(9)]);
            }
            assert_eq!(case.post(&vec![b' '; max_bytes + 1], Proof::Valid), 413);
        }
        Intake::Fetched { max_bytes } => [9, max_bytes + 1].into_iter().for_each(|length| case.chat.garble(length)),
    }
    case.assert_answered(&[]);
    assert_eq!(case.bridge.await_health(case.chat.terms().name, "healthy", true)["restarts"], 0);
}

pub fn a_duplicate_is_one_turn_even_after_a_restart(mut case: Case) {
    case.start();
    let event = case.chat.event(Origin::Owner, "once");
    case.chat.deliver(&event);
    case.chat.deliver(&event);
    case.chat.await_shown(0, "echo: once");
    case.stop();
    case.start();
    case.chat.deliver(&event);
    // The same words in a new message are no duplicate.
    case.chat.exchange("once", "echo: once");
    case.assert_answered(&["once", "once"]);
}

pub fn an_acknowledged_message_survives_sigkill(mut case: Case) {
    // With Codex away and no copy at the provider, only the store holds the message.
    case.bridge.set("codex.cwd", "away").launch();
    case.bridge.await_health(case.chat.terms().name, "healthy", true);
    case.chat.connect(Some(case.bridge.port()));
    case.chat.hand_over(&case.chat.event(Origin::Owner, "hello"));
    case.bridge.kill();
    case.chat.connect(None);
    case.bridge.set("codex.cwd", "");
    case.start();
    case.chat.await_shown(0, "echo: hello");
    assert_eq!(case.transcript().iter().filter(|text| *text == "echo: hello").count(), 1);
    assert_eq!(prompts(&case.bridge), ["hello"]);
}

pub fn what_was_sent_while_the_bridge_was_down_is_caught_up(mut case: Case) {
    case.start();
    case.chat.exchange("before", "echo: before");
    case.stop();
    let missed = ["missed one", "missed two", "missed three"];
    missed.iter().for_each(|text| case.chat.say(text));
    case.start();
    if !case.chat.terms().keeps_backlog {
        return case.assert_answered(&["before"]);
    }
    case.chat.await_shown(1, "missed three");
    case.transcript();
    // They may share a turn.
    let prompts = prompts(&case.bridge).join("\n");
    assert_eq!(prompts.lines().filter(|line| !line.is_empty()).skip(1).collect::<Vec<_>>(), missed);
}

#[cfg(target_os = "linux")]
pub fn on_a_full_disk_nothing_is_acknowledged_or_lost(mut case: Case) {
    let (name, intake) = (case.chat.terms().name, case.chat.terms().intake);
    if name == "slack" {
        case.bridge.set("slack.poll_interval", "1s");
    }
    case.start();
    let event = case.chat.event(Origin::Owner, "hello");
    let post =
        || matches!(intake, Intake::Webhook { .. }).then(|| case.post(event.to_string().as_bytes(), Proof::Valid));
    testkit::usage::with_full_disk(case.bridge.pid(), || {
        post().map_or_else(|| case.chat.deliver(&event), |status| assert_eq!(status, 503));
        case.bridge.await_health("store", "code", "disk_unwritable");
    });
    assert!(matches!(post(), None | Some(200)));
    case.chat.await_shown(0, "echo: hello");
    case.assert_answered(&["hello"]);
}

pub fn a_new_message_does_not_overtake_a_missed_one(mut case: Case) {
    case.start();
    case.stop();
    case.chat.say("missed");
    // The provider lets the bridge introduce itself, and then delays its catching up.
    case.chat.host().faults.add(Faults::ANY_ROUTE, [Fault::None, Fault::RateLimit(1), Fault::ServerError]);
    case.bridge.launch();
    case.chat.connect(Some(case.bridge.port()));
    let expected = if case.chat.terms().keeps_backlog {
        "missed new"
    } else {
        // It would not post the new one again either.
        case.bridge.await_ready();
        "new"
    };
    case.chat.exchange("new", "new");
    assert_eq!(prompts(&case.bridge).join(" ").split_whitespace().collect::<Vec<_>>().join(" "), expected);
}
