//! A database in each released format, as the binary of that release left it.

use std::fs;
use std::path::Path;

use testkit::bridge::Bridge;
use testkit::telegram::Telegram;

use crate::{bound, prompts};

/// Paused, with one message to retry, one that the pause holds, and replies that wait for review.
const VERSION_1: &[u8] = include_bytes!("version-1.sqlite");

fn upgraded(database: &[u8]) -> (Telegram, Bridge) {
    let (chat, mut bridge) = bound("full");
    fs::write(bridge.database(), database).unwrap();
    bridge.start();
    (chat, bridge)
}

fn schema(database: &Path) -> Vec<String> {
    let connection = rusqlite::Connection::open(database).unwrap();
    let mut statement = connection.prepare("SELECT sql FROM sqlite_schema WHERE sql NOT NULL ORDER BY name").unwrap();
    statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

#[test]
fn version_1_opens_whole_and_its_work_goes_on() {
    let (chat, bridge) = upgraded(VERSION_1);
    let pending = bridge.get("/pending")["pending"].take();
    let answer = pending.as_array().unwrap().iter().find(|reply| reply["text"] == "echo: naïve 🚀").unwrap();
    bridge.confirm(&format!("/pending/{}/send", answer["id"]));
    chat.expect("echo: naïve 🚀");
    assert_eq!(bridge.await_list("/transport-inbox/attention", 1)[0]["text"], "cut short");

    assert!(bridge.ask("/status").contains("paused"));
    bridge.ask("/resume");
    for message in bridge.await_list("/transport-inbox/attention", 2) {
        bridge.confirm(&format!("/transport-inbox/{}/retry", message["key"].as_str().unwrap()));
        chat.expect(&format!("echo: {}", message["text"].as_str().unwrap()));
    }
    assert_eq!(prompts(&bridge), ["cut short", "held"]);
}

/// Fails if a released migration is edited.
#[test]
fn version_1_migrates_to_the_schema_of_a_new_home() {
    let ((_chat, old), (_other, new)) = (upgraded(VERSION_1), crate::started("full"));
    assert_eq!(schema(&old.database()), schema(&new.database()));
}
