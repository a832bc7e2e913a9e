//! Strangers at the webhook, while the owner writes through it.

use testkit::contract::{Proof, Provider};
use testkit::flood::{self, SlowBody};
use testkit::teams::{Teams, bearing};
use testkit::telegram::Telegram;

use crate::contract::Case;

#[test]
fn forged_requests_starve_nobody_and_fill_neither_log_nor_database() {
    let case = Case::<Teams>::started_with(&[]);
    let from = |issuer: &str| bearing(&case.chat.token().with("iss", issuer).sign());
    let forged = [from("one"), from("another"), case.chat.push(b"", Proof::Wrong), case.chat.push(b"", Proof::Missing)];
    let began = std::time::Instant::now();
    flood::during(&case.bridge, &forged, || case.chat.exchange("hello", "echo: hello"));
    let minutes = began.elapsed().as_secs() as usize / 60 + 1;
    assert!((1..=20 * minutes).contains(&case.bridge.log().matches("token was refused").count()));
    case.assert_answered(&["hello"]);
    assert!(case.bridge.get("/audit")["audit"].as_array().unwrap().len() < 10);
}

#[test]
fn slow_bodies_make_way_for_the_owner_and_leave_files_to_spare() {
    let mut case = Case::new(Box::new(Telegram::default().with_webhook()));
    // The default on macOS.
    case.bridge.ulimit = Some("-n 256");
    case.start();
    let paths = ["/webhook/telegram", "/console/sign-in"];
    let slow: Vec<_> = paths.iter().cycle().take(300).map(|path| SlowBody::begin(&case.bridge, path)).collect();
    // A new session needs files of its own.
    Provider::exchange(&*case.chat, "/new hello", "echo: hello");
    let answers: Vec<String> = slow.into_iter().map(SlowBody::answer).collect();
    let count = |cause| answers.iter().filter(|answer| answer.contains(cause)).count();
    assert!((1..=64).contains(&count("did not arrive within")), "{}", count("did not arrive within"));
    assert_eq!(count("did not arrive within") + count("crowded_out"), answers.len());
    assert!(!case.bridge.log().contains("open files"));
}
