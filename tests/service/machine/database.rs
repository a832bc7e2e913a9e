//! A database whose bytes have been damaged.

use std::fs;

use testkit::bridge::Bridge;
use testkit::history;

use crate::setup::home::run_the_fix;
use crate::{prompts, started};

const PAGE: usize = 4096;

fn root_page(bridge: &Bridge, name: &str) -> usize {
    let database = rusqlite::Connection::open(bridge.database()).unwrap();
    let sql = "SELECT rootpage FROM sqlite_schema WHERE name = ?";
    database.query_row(sql, [name], |row| row.get::<_, u32>(0)).unwrap() as usize
}

fn with_page_overwritten(sound: &[u8], page: usize, byte: u8) -> Vec<u8> {
    let mut damaged = sound.to_vec();
    damaged[(page - 1) * PAGE..][..PAGE].fill(byte);
    damaged
}

#[test]
fn damage_anywhere_is_refused_at_the_start_and_the_file_is_kept() {
    let (chat, mut bridge) = started("full");
    bridge.stop();
    history::add_answered(&bridge, "telegram", 500);
    let pages = ["messages", "audit", "replies_by_state", "notifications"].map(|name| root_page(&bridge, name));
    let sound = fs::read(bridge.database()).unwrap();
    let mut damages = vec![
        [&[0; 16], &sound[16..]].concat(),
        [&sound[..100], &[0xff; 100], &sound[200..]].concat(),
        sound[..sound.len() / 2].to_vec(),
        with_page_overwritten(&sound, sound.len() / PAGE, 0),
    ];
    damages.extend(pages.map(|page| with_page_overwritten(&sound, page, 0xaa)));
    let mut error = String::new();
    for (number, damaged) in damages.iter().enumerate() {
        fs::write(bridge.database(), damaged).unwrap();
        error = bridge.cli_error(&["run"]);
        assert!(error.contains("bridge.sqlite is damaged"), "{number}: {error}");
        assert!(fs::read(bridge.database()).unwrap() == *damaged, "{number}");
    }
    run_the_fix(&error);
    bridge.start();
    chat.exchange("hello", "echo: hello");
    assert!(fs::read(bridge.home().join("state/damaged/bridge.sqlite")).unwrap() == damages[damages.len() - 1]);
}

#[test]
fn damage_in_a_large_file_is_found_after_the_start_and_then_nothing_is_acknowledged() {
    let (chat, mut bridge) = started("full");
    bridge.stop();
    history::add_answered(&bridge, "telegram", 12_000);
    // No query of this run would meet it.
    let page = root_page(&bridge, "seen_messages");
    let sound = fs::read(bridge.database()).unwrap();
    fs::write(bridge.database(), with_page_overwritten(&sound, page, 0)).unwrap();
    bridge.launch();
    let health = bridge.await_health("store", "code", "database_damaged");
    chat.say("hello");
    bridge.await_health("telegram", "code", "database_damaged");
    assert!(bridge.cli_error(&["ask", "anyone?"]).contains("is damaged"));
    bridge.stop();

    run_the_fix(health["fix"].as_str().unwrap());
    fs::write(bridge.database(), sound).unwrap();
    bridge.start();
    chat.expect("echo: hello");
    assert_eq!(prompts(&bridge), ["hello"]);
}
