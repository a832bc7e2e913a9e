//! `setup` and `doctor`.

mod doctor;
mod first_run;
pub mod home;
mod import;
mod pairing;

use std::fs;

use testkit::bridge::Bridge;

fn config(bridge: &Bridge) -> String {
    fs::read_to_string(bridge.home().join("config.toml")).unwrap()
}

/// The keys of `config.toml` that are in force, each as `key = value`.
fn keys(bridge: &Bridge) -> Vec<String> {
    config(bridge).lines().filter(|line| !line.starts_with('#') && line.contains('=')).map(str::to_owned).collect()
}

fn code_in(screen: &str) -> Option<String> {
    Some(screen.split_once("Pairing code: ")?.1.get(..8)?.to_owned())
}

/// Eight digits that are not `code`.
fn other_than(code: &str, number: u32) -> String {
    format!("{:08}", (code.parse::<u32>().unwrap() + 1 + number) % 100_000_000)
}
