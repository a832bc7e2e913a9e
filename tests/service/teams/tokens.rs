//! PyJWT signs every token here.

use serde_json::{Value, json};
use testkit::contract::{Origin, Provider};
use testkit::fake::Fault;
use testkit::teams::{APP, KEY, TENANT, Teams, Token};
use testkit::unix_time;

use super::started;
use crate::contract::Case;

impl Case<Teams> {
    /// The status for a `/status` from the owner, which gets an answer if it is let in.
    #[track_caller]
    fn status_under(&self, token: &Token) -> u16 {
        self.post_under(token, &self.chat.event(Origin::Owner, "/status")).0
    }
}

#[test]
fn a_token_is_held_to_every_rule() {
    let mut case = Case::<Teams>::new(Box::default());
    case.chat.publish(&[(KEY, &["webchat", "msteams"]), ("bare", &[]), ("web", &["webchat"])]);
    case.start();
    let (valid, now, url) = (|| case.chat.token(), unix_time(), case.chat.service_url());
    let accepted = [
        valid(),
        valid().with("exp", now - 200),
        valid().with("nbf", now + 200),
        valid().under("bare"),
        valid().with("serviceurl", url.trim_end_matches('/')),
    ];
    accepted.iter().for_each(|token| assert_eq!(case.status_under(token), 200, "{}", token.claims));
    for (token, reason) in [
        (valid().with("exp", now - 400), "not valid now"),
        (valid().with("nbf", now + 900), "not valid now"),
        (valid().with("exp", Value::Null), "no exp"),
        (valid().with("aud", Value::Null), "no aud"),
        (valid().with("aud", TENANT), "another app"),
        (valid().with("aud", "https://api.botframework.com"), "another app"),
        (valid().with("aud", format!("api://{APP}")), "another app"),
        (valid().with("iss", Value::Null), "its issuer"),
        (valid().with("iss", format!("https://sts.windows.net/{TENANT}/")), "sts.windows.net"),
        (Token { key: "another", ..valid() }, "signature"),
        (valid().under("another"), "key is unknown"),
        (Token { alg: "none", ..valid() }, "RS256"),
        (Token { alg: "HS256", ..valid() }, "RS256"),
        (Token { alg: "RS512", ..valid() }, "RS256"),
        (valid().with("serviceurl", url.replace("amer", "emea")), "another serviceUrl"),
        (valid().with("serviceurl", Value::Null).with("serviceUrl", &*url), "another serviceUrl"),
        (valid().under("web"), "not endorsed"),
    ] {
        assert_eq!(case.status_under(&token), 401, "{reason}");
        assert!(case.remark().contains(reason), "{reason}: {}", case.remark());
    }
    let mut without_url = case.chat.event(Origin::Owner, "/status");
    without_url.as_object_mut().unwrap().remove("serviceUrl");
    for token in [valid(), valid().with("serviceurl", Value::Null)] {
        assert_eq!(case.post_under(&token, &without_url).0, 401);
    }
    assert_eq!(case.bridge.operate("/webhook/teams", Some(b"{}")).0, 401);
    assert_eq!(case.bridge.request("/webhook/teams", None, &[]).0, 405);
    assert_eq!(case.transcript().len(), accepted.len());
    assert!(!case.bridge.log().contains("eyJ"));
    case.bridge.await_ready();
}

#[test]
fn a_new_key_is_fetched_and_unknown_ones_cannot_force_more_fetches() {
    let case = started(&[]);
    case.chat.publish(&[("second", &["msteams"])]);
    assert_eq!(case.status_under(&case.chat.token().under("second")), 200);
    for withdrawn_or_unknown in [KEY, "another"] {
        assert_eq!(case.status_under(&case.chat.token().under(withdrawn_or_unknown)), 401);
    }
    assert_eq!(case.chat.calls_to("keys"), 2);
}

#[test]
fn a_failed_refetch_keeps_the_old_keys() {
    let case = started(&[]);
    case.chat.host().faults.add("keys", [Fault::Garbled(9)]);
    assert_eq!(case.status_under(&case.chat.token().under("second")), 503);
    assert_eq!(case.status_under(&case.chat.token()), 200);
}

#[test]
fn without_keys_it_is_deaf_says_so_and_recovers() {
    let mut case = Case::<Teams>::new(Box::default());
    case.chat.host().go_down();
    case.bridge.launch();
    assert_eq!(case.bridge.await_health("teams", "code", "keys_unavailable")["healthy"], false);
    assert_eq!([(); 2].map(|()| case.status_under(&case.chat.token())), [503; 2]);
    case.chat.host().come_back();
    case.bridge.await_ready();
    assert_eq!(case.status_under(&case.chat.token()), 200);
}

#[test]
fn the_bots_token_goes_to_no_other_server_even_if_a_valid_request_names_it() {
    let (case, other) = (started(&[]), Teams::default());
    let mut moved = case.chat.event(Origin::Owner, "moved");
    moved["serviceUrl"] = json!(other.service_url());
    assert_eq!(case.post_under(&other.token(), &moved).0, 403);

    for (capture, notice) in [("04-inline-image", "not the connector's"), ("03-file", "not in SharePoint")] {
        let mut activity = case.chat.like(capture);
        activity["attachments"] = other.capture(capture)["attachments"].take();
        case.chat.hand_over(&activity);
        case.chat.await_shown(0, notice);
    }
    assert_eq!(["typing", "send", "image", "file"].map(|route| other.calls_to(route)), [0; 4]);
}

#[test]
fn the_bots_token_is_reused_and_renewed_when_it_is_refused() {
    let case = started(&[]);
    case.chat.exchange("/status", "idle");
    assert_eq!(case.chat.calls_to("token"), 1);
    case.chat.expire_bot_token();
    case.chat.exchange("/status", "idle");
    assert_eq!((case.chat.calls_to("token"), case.chat.shown().len()), (2, 2));
}
