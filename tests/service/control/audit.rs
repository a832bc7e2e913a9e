//! The audit trail.

use testkit::bridge::Bridge;
use testkit::eventually;
use testkit::model::Step;
use testkit::telegram::TOKEN;

use crate::started;

fn actions(bridge: &Bridge, query: &str) -> Vec<String> {
    let page = bridge.get(&format!("/audit?{query}"));
    page["audit"].as_array().unwrap().iter().rev().map(|entry| entry["action"].as_str().unwrap().to_owned()).collect()
}

pub fn deciding_sides(bridge: &Bridge) -> Vec<String> {
    let page = bridge.get("/audit?kind=decision");
    let details = page["audit"].as_array().unwrap().iter().rev().map(|entry| entry["detail"].as_str().unwrap());
    details.filter_map(|detail| Some(detail.split_once(" by ")?.1.to_owned())).collect()
}

#[test]
fn every_step_is_on_record_without_the_words_and_the_record_is_bounded() {
    let (chat, mut bridge) = started("review");
    bridge.model.script([Step::escalate(&format!("echo {TOKEN}")), Step::say("private answer")]);
    chat.say("private words");
    let code = bridge.await_list("/approvals", 1)[0]["code"].as_str().unwrap().to_owned();
    chat.say(&format!("/deny {code}"));
    bridge.await_list("/pending", 2);
    eventually("the turn to end", || (actions(&bridge, "kind=message").len() == 3).then_some(()));
    bridge.cli_ok(&["pending", "send"]);

    assert_eq!(actions(&bridge, "kind=message"), ["admitted", "claimed", "completed"]);
    assert_eq!(actions(&bridge, "kind=command"), ["decide"]);
    assert_eq!(actions(&bridge, "kind=approval"), ["command"]);
    assert_eq!(actions(&bridge, "kind=decision"), ["denied"]);
    assert_eq!(actions(&bridge, "kind=delivery&limit=2"), ["confirmed", "sent"]);
    assert_eq!(actions(&bridge, "before=2"), ["admitted"]);
    let shown = bridge.cli_ok(&["audit"]);
    assert!(shown.contains("echo [secret]") && !shown.contains("private"), "{shown}");

    bridge.set("audit.max_rows", "2").restart();
    eventually("the trail to be cut", || (actions(&bridge, "") == ["confirmed", "sent"]).then_some(()));
    bridge.set("audit.retention", "1ms").restart();
    eventually("the trail to expire", || actions(&bridge, "").is_empty().then_some(()));
}
