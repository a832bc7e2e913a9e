//! Every sample has its outcome, over the socket and as a request that Slack's own SDK signed.

use serde_json::{Value, json};
use testkit::bridge::Bridge;
use testkit::slack::{Envelope, SIGNING_SECRET, STRANGER, Slack, signed};
use testkit::{python, unix_time};

use super::{started, started_with};

fn every_capture_has_its_outcome(slack: &Slack, bridge: &Bridge, twins: [&str; 2], deliver: impl Fn(&Envelope)) {
    let now = unix_time();
    let root = format!("{now}.000020");
    let in_thread = Some(root.as_str());
    let outcomes: [(&[&str], &str, _); 6] = [
        (&twins, "echo: run", None),
        (&["04-message-changed-unfurl", "05-bot-echo", "06-file-share"], "What failed here?", None),
        (&["07-thread-broadcast"], "echo: Now add a test", in_thread),
        (&["08-stranger-in-thread", "09-socket-retry", "09-socket-retry"], "echo: Carry on", in_thread),
        (&["11-socket-block-action"], "No request with that code", in_thread),
        (&["12-socket-view-submission"], "echo: Run the linter", None),
    ];
    slack.store_file("F0EXAMPLE01", "build.log", b"error: no such file");
    // Each of the owner's deeds is first tried by someone else, and from elsewhere.
    for (name, fields) in [
        ("10-socket-slash-command", &["/user_id", "/team_id", "/channel_id"][..]),
        ("11-socket-block-action", &["/user/id", "/team/id", "/channel/id"]),
        ("12-socket-view-submission", &["/user/id", "/team/id"]),
        ("09-socket-retry", &["/team_id", "/event/channel"]),
    ] {
        for field in fields {
            let mut envelope = slack.capture(name, now);
            *envelope.payload.pointer_mut(field).unwrap() = json!(STRANGER);
            deliver(&envelope);
        }
    }
    for (number, (names, shown, thread)) in outcomes.into_iter().enumerate() {
        names.iter().for_each(|name| deliver(&slack.capture(name, now)));
        let answer = slack.expect(shown);
        assert_eq!((answer.thread.as_deref(), &answer.ts), (thread, &slack.sent()[number].ts), "{shown}");
    }
    deliver(&slack.capture("10-socket-slash-command", now));
    let session = slack.expect("“check a < b” is in this thread");
    assert_eq!((session.thread, slack.expect("echo: check a < b").thread), (None, Some(session.ts)));
    let prompts = bridge.model.prompts();
    let [typed, with_file, broadcast, retried, form, command] = &prompts[..] else { panic!("{prompts:#?}") };
    assert_eq!(typed, "run `a && b > out`, keep &lt; and see https://example.com/?x=1&y=2 or example.org");
    assert!(with_file.starts_with("What failed here?") && with_file.contains("named \"build.log\""), "{with_file}");
    assert_eq!([broadcast, retried, form], ["Now add a test", "Carry on", "Run the linter"]);
    assert_eq!(command, "check a < b");
}

#[test]
fn every_capture_has_its_outcome_over_the_socket() {
    let (slack, bridge) = started();
    every_capture_has_its_outcome(&slack, &bridge, ["02-message-escaped", "03-app-mention-twin"], |envelope| {
        slack.acknowledged(envelope)
    });
}

#[test]
fn every_capture_has_its_outcome_as_a_signed_request() {
    let (slack, bridge) = started_with(Slack::default().with_webhook());
    let post = |envelope: &Envelope, signed_at: i64| {
        let (content_type, body) = envelope.request();
        let asked = json!({ "secret": SIGNING_SECRET, "timestamp": signed_at.to_string(), "bodies": [body] });
        let signature = python::run("slack_sign.py", &asked)[0].take();
        let push = signed(content_type, signed_at, signature.as_str().unwrap());
        let headers: Vec<_> = push.headers.iter().map(|(name, value)| (*name, value.as_str())).collect();
        bridge.request(&push.path, Some(body.as_bytes()), &headers)
    };
    let check = slack.capture("01-url-verification", unix_time());
    assert_eq!(post(&check, unix_time()), (200, json!({ "challenge": "example-challenge-0001" })));
    for signed_at in [unix_time() - 400, unix_time() + 400, i64::MIN] {
        assert_eq!(post(&check, signed_at).1["message"], "The signature is out of date.");
    }

    let deliver = |envelope: &Envelope| assert_eq!(post(envelope, unix_time()), (200, Value::Null));
    every_capture_has_its_outcome(&slack, &bridge, ["03-app-mention-twin", "02-message-escaped"], deliver);
    assert!(slack.calls("apps.connections.open").is_empty());
}
