//! Rows that are too old or too many. A start clears them out, as each hour does.

use testkit::bridge::Bridge;
use testkit::eventually;

use super::{confine, insert_rows, select_number};
use crate::bound;

/// Of row `n`, made `at` some time. The second part counts them.
const AUDIT: (&str, &str) =
    ("INSERT INTO audit (at, kind, action, detail) SELECT at, 'old', 'old', ''", "audit WHERE kind = 'old'");
const NOTIFICATIONS: (&str, &str) = (
    "INSERT INTO notifications (key, source, state, received_at, summary) SELECT n, 'ci', 'suppressed', at, ''",
    "notifications",
);
const SESSIONS: (&str, &str) =
    ("INSERT INTO sessions (title, used_at) SELECT 'old', at", "sessions WHERE title = 'old'");
const APPROVALS: (&str, &str) = (
    r#"INSERT INTO approvals (code, session, transport, address, state, created_at, request)
       SELECT n, 1, 'local', '', 'denied', at, '{"kind":"command","subject":""}'"#,
    "approvals",
);
const KEYS: (&str, &str) = (
    "INSERT INTO messages (key, transport, address, state, sent_at, ready_at, updated_at)
     SELECT n, 'local', '', 'completed', at, at, at",
    "messages",
);

/// Each case: a kind of row, how many there are, the age in days of row `n`, and how many stay.
fn restart_with(bridge: &mut Bridge, cases: &[((&str, &str), usize, &str, i64)]) {
    bridge.set("notifications.secret", "a-secret-for-events").start();
    bridge.stop();
    for ((insert, _), count, days, _) in cases {
        let dated = format!("{insert} FROM (SELECT n, (unixepoch() - ({days}) * 86400) * 1000 AS at FROM numbers)");
        insert_rows(&bridge.database(), *count, &dated);
    }
    bridge.start();
    confine(bridge);
    for ((_, rows), _, _, kept) in cases {
        eventually(rows, || (select_number(bridge, &format!("SELECT count(*) FROM {rows}")) == *kept).then_some(()));
    }
}

#[test]
fn old_rows_go_though_nothing_new_arrives() {
    let (_chat, mut bridge) = bound("full");
    let (around_90, around_7) = ("93 - 2 * n", "10 - 2 * n");
    restart_with(
        &mut bridge,
        &[
            (AUDIT, 2, around_90, 1),
            (NOTIFICATIONS, 2, around_90, 1),
            (SESSIONS, 2, around_7, 1),
            (APPROVALS, 2, around_7, 1),
            (KEYS, 1, "9000", 1),
        ],
    );
}

#[test]
fn the_latest_rows_stay_and_a_page_of_them_is_cut() {
    let (_chat, mut bridge) = bound("full");
    restart_with(&mut bridge, &[(AUDIT, 26_000, "1", 25_000), (NOTIFICATIONS, 26_000, "1", 25_000)]);
    for (name, query, length) in [("audit", "limit", 1000), ("notifications", "count", 100)] {
        let page = &bridge.get(&format!("/{name}?{query}=5000"))[name];
        assert_eq!((page.as_array().unwrap().len(), page[0]["id"].as_i64()), (length, Some(26_000)));
    }
}
