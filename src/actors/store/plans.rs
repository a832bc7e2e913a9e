//! No query may read through a table that grows with use.

use std::fs;

use rusqlite::Connection;

/// These hold only work in hand, or a row for something that the owner did by hand.
const SMALL_TABLES: [&str; 8] =
    ["CONSTANT", "json_each", "accounts", "approvals", "conversations", "errands", "sessions", "submissions"];

/// By how each begins.
const HARMLESS_SCANS: [&str; 4] = [
    // Once, when the backend changes.
    "UPDATE messages SET session = ?",
    // These stop at the first rows that they find.
    "DELETE FROM audit WHERE id <",
    "SELECT key, at, local_chat.content",
    "SELECT notifications.*",
];

/// The string literals in this folder that are statements.
fn queries() -> Vec<String> {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/actors/store")).unwrap().flatten();
    // A restore reads everything anyway.
    let is_exempt = |file: &fs::DirEntry| file.file_name() == "plans.rs" || file.file_name() == "restoring.rs";
    let sources = files.filter(|file| !is_exempt(file)).flat_map(|file| fs::read_to_string(file.path()));
    let is_query = |text: &&str| ["SELECT ", "INSERT ", "UPDATE ", "DELETE "].iter().any(|verb| text.starts_with(verb));
    sources.flat_map(|source| source.split('"').filter(is_query).map(str::to_owned).collect::<Vec<_>>()).collect()
}

/// The last column of each row, with every parameter unbound.
fn texts(connection: &Connection, sql: &str) -> Vec<String> {
    let mut statement = connection.prepare(sql).expect(sql);
    let last = statement.column_count() - 1;
    statement.raw_query().mapped(|row| row.get(last)).map(Result::unwrap).collect()
}

#[test]
fn no_query_scans_a_growing_table() {
    let folder = tempfile::tempdir().unwrap();
    let connection = super::open(&folder.path().join("bridge.sqlite")).unwrap();
    let partial = texts(&connection, "SELECT name FROM sqlite_schema WHERE type = 'index' AND sql LIKE '% WHERE %'");
    let is_scan = |step: &String| match step.split(' ').collect::<Vec<_>>()[..] {
        ["SCAN", .., "INDEX", index] if partial.iter().any(|partial| partial == index) => false,
        ["SCAN", table, ..] => !SMALL_TABLES.contains(&table),
        _ => false,
    };
    let mut scanning = queries();
    assert!(scanning.len() > 100, "the queries were not found");
    scanning.retain(|query| texts(&connection, &format!("EXPLAIN QUERY PLAN {query}")).iter().any(is_scan));
    for harmless in HARMLESS_SCANS {
        scanning.remove(scanning.iter().position(|query| query.starts_with(harmless)).expect(harmless));
    }
    assert_eq!(scanning, [""; 0]);
}
