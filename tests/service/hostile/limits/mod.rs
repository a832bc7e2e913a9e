//! Limits of `docs/limits.md`, passed under a cap on memory and CPU time. Those of one feature are
//! mostly tried with that feature.

mod counts;
mod deadlines;
mod mcp;
mod retention;
mod sending;
mod sizes;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use testkit::bridge::Bridge;
use testkit::usage::{Resource, cap};

const MIB: usize = 1 << 20;

/// Codex already runs, and so is not capped.
fn confine(bridge: &Bridge) {
    cap(bridge.pid(), Resource::Data, Some(256 * MIB as u64));
    cap(bridge.pid(), Resource::Cpu, Some(40));
}

fn stand_in_for_codex(bridge: &mut Bridge, script: &str) {
    let path = bridge.root().join("stand-in");
    fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
    fs::set_permissions(&path, Permissions::from_mode(0o755)).unwrap();
    bridge.set("codex.bin", path.to_str().unwrap());
}

/// `insert` can select `n` from `numbers`, which runs from 1 to `count`.
fn insert_rows(database: &std::path::Path, count: usize, insert: &str) {
    let numbers =
        format!("WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})");
    rusqlite::Connection::open(database).unwrap().execute(&format!("{numbers} {insert}"), []).unwrap();
}

fn select_number(bridge: &Bridge, select: &str) -> i64 {
    rusqlite::Connection::open(bridge.database()).unwrap().query_row(select, [], |row| row.get(0)).unwrap()
}
