//! A reply on its way to a provider that fails in every way.

use std::time::Duration;

use testkit::model::Step;
use testkit::telegram::Fault;

use crate::{MAY_BE_A_REPEAT, started, transcript};

const SEND: &str = "sendMessage";

#[test]
fn a_rate_limit_is_waited_out_even_across_a_crash() {
    let (chat, mut bridge) = started("full");
    chat.fail(SEND, [Fault::RateLimit(3)]);
    chat.say("one");
    let refused = chat.call(SEND, 1);
    bridge.await_health("telegram", "code", "rate_limited");
    // The store answers in order, so the refusal is on disk once this returns.
    bridge.get("/pending");
    bridge.kill();
    bridge.start();
    assert_eq!(transcript(&chat), ["echo: one"]);
    assert!(chat.call(SEND, 2).at - refused.at >= Duration::from_millis(2990));
}

#[test]
fn an_uncertain_send_is_announced_and_repeated_once() {
    for (faults, expected) in [
        (vec![Fault::ServerError], vec![MAY_BE_A_REPEAT, "echo: hi"]),
        (vec![Fault::ServerError; 3], vec![MAY_BE_A_REPEAT, "echo: hi"]),
    ] {
        let (chat, bridge) = started("full");
        chat.fail(SEND, faults);
        chat.exchange("hi", "echo: hi");
        assert_eq!(transcript(&chat), expected);
        bridge.await_list("/pending", 0);
    }
}

#[test]
fn markup_or_length_that_the_provider_refuses_is_simplified() {
    let (chat, bridge) = started("full");
    let lines = vec!["a line of text"; 100].join("\n");
    bridge.model.script([Step::say(&format!("**{lines}**"))]);
    chat.fail(
        SEND,
        [
            Fault::Refuse(400, "Bad Request: can't parse entities"),
            Fault::Refuse(400, "Bad Request: message is too long"),
        ],
    );
    chat.exchange("hi", "a line");
    let shown = transcript(&chat);
    assert!(shown.len() > 1);
    assert_eq!(shown.join("\n"), lines);
}

#[test]
fn a_long_answer_arrives_whole_with_its_code_as_code() {
    let (chat, bridge) = started("full");
    let prose: Vec<String> = (0..150).map(|number| format!("Line {number} 🚀👩‍🔬 has <b>&amp x_y and café")).collect();
    let code: Vec<String> =
        (0..400).map(|number| format!("    let x_{number} = *p & \"`🦀`\"; // <{number}>")).collect();
    let (prose, code) = (prose.join("\n"), code.join("\n"));
    let answer = format!("{prose}\n\n```rust\n{code}\n```\n\n{}", ["`a`"; 300].join("\n"));
    assert!(answer.chars().count() > 20_000);
    bridge.model.script([Step::say(&answer)]);
    chat.fail(SEND, [Fault::None, Fault::None, Fault::RateLimit(1)]);
    chat.exchange("hi", "Line 0");

    assert_eq!(transcript(&chat).join("\n"), format!("{prose}\n\n{code}\n\n{}", ["a"; 300].join("\n")));
    let styled = |kind| chat.sent().iter().flat_map(|sent| sent.styled(kind)).collect::<Vec<_>>();
    assert_eq!(styled("pre").join("\n"), code);
    assert_eq!(styled("code").len(), 300);
}

#[test]
fn a_reply_never_follows_the_binding_to_another_chat() {
    let (chat, mut bridge) = started("review");
    chat.say("private");
    bridge.await_list("/pending", 1);
    bridge.set("telegram.chat_id", "-100777").restart();
    assert_eq!(bridge.confirm("/pending/latest/send").1["state"], "failed");
    assert!(chat.calls().iter().all(|call| call.method != SEND));
}

#[test]
fn a_repeat_that_is_uncertain_too_is_listed_leaves_no_hole_and_blocks_nothing() {
    let (chat, bridge) = started("full");
    let (first, second) = ("a".repeat(4000), "b".repeat(4000));
    bridge.model.script([Step::say(&format!("{first}\n{second}"))]);
    chat.fail(SEND, [Fault::ServerError, Fault::None, Fault::ServerError]);
    chat.exchange("hi", "may not have arrived");
    assert_eq!(bridge.await_list("/pending", 1)[0]["state"], "unknown");
    assert_eq!(transcript(&chat).len(), 2);
    chat.exchange("/resend", "Queued again");
    assert_eq!(transcript(&chat)[2..], [MAY_BE_A_REPEAT, &first, &second, "Queued again: 1."]);
}

#[test]
fn a_refused_reply_is_kept_and_the_owner_is_told_once_the_chat_works() {
    let (chat, bridge) = started("full");
    chat.fail(SEND, [Fault::Refuse(403, "Forbidden: bot was blocked by the user"); 2]);
    chat.say("hi");
    let failed = bridge.await_list("/pending", 2).remove(0);
    assert_eq!((&failed["state"], &failed["text"]), (&"failed".into(), &"echo: hi".into()));
    chat.exchange("back again", "may not have arrived");
    assert_eq!(bridge.confirm(&format!("/pending/{}/send", failed["id"])).1["state"], "sent");
    assert_eq!(transcript(&chat)[2..], ["echo: hi"]);
    bridge.await_list("/pending", 0);
}

#[test]
fn a_failure_is_told_even_if_its_notice_is_uncertain_twice() {
    let (chat, bridge) = started("full");
    bridge.model.script([Step::Error(400, serde_json::json!({ "message": "No." }))]);
    chat.fail(SEND, [Fault::ServerError, Fault::None, Fault::ServerError]);
    chat.exchange("hi", "Not answered: “hi”");
    assert_eq!(transcript(&chat)[..2], [MAY_BE_A_REPEAT; 2]);
    bridge.await_list("/pending", 0);
}
