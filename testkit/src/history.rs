//! Rows for a home that has been in use.

use crate::bridge::Bridge;

/// A bridge that has run once and is stopped gets `count` answered messages from the last six days,
/// each with its reply, and a full audit trail.
pub fn add_answered(bridge: &Bridge, transport: &str, count: usize) {
    let numbered = format!(
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count}),
         events AS (SELECT n, unixepoch() * 1000 - ({count} - n) * (518400000 / {count}) AS at FROM numbers)"
    );
    let sql = format!(
        "BEGIN;
         {numbered} INSERT INTO messages (key, transport, address, state, sent_at, ready_at, updated_at)
         SELECT lower(hex(randomblob(32))), '{transport}', n % 1000, 'completed', at, at, at FROM events;
         {numbered} INSERT INTO replies (transport, address, kind, state, created_at, text)
         SELECT '{transport}', n % 1000, 'answer', 'sent', at, hex(randomblob(100)) FROM events;
         DELETE FROM audit WHERE id <= (SELECT max(id) FROM audit) - 25000;
         COMMIT;"
    );
    rusqlite::Connection::open(bridge.database()).unwrap().execute_batch(&sql).unwrap();
}
