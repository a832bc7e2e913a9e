//! What local context adds to a turn: routing into a forest, and helpers side by side.

use std::path::Path;
use std::time::Duration;

use serde_json::json;
use testkit::forest;

use crate::contenders::scratch;
use crate::report::{median, table, timed};
use crate::{PAUSE, WARM_UP_ROUNDS, rounds};

const HELPER_TIMES_MS: [u64; 5] = [200, 190, 180, 170, 160];

/// Adds leaves of four of the forest's own notes each, so that every word grows common with it.
fn grow(root: &Path, size: usize) {
    forest::plant(root);
    let documents = forest::documents();
    for number in documents.len()..size {
        let picks = [1, 7, 31, 53].map(|step| documents[(number * step + number / documents.len()) % documents.len()]);
        let text = format!("# {} {number}\n\n{}", picks[0].1, picks.map(|(_, _, body)| body).join("\n\n"));
        forest::write(root, &format!("04 stm/tree-{}/branch-{}/leaf-{number}.md", number / 500, number / 20), &text);
    }
}

/// The whole command, from its start to its exit, as the helper runner waits for it.
pub fn routing() {
    let queries = forest::labelled(forest::TUNING);
    let long_message: String = queries.iter().flat_map(|(_, query)| [query, " "]).collect();
    for size in [500, 10_000] {
        let bridge = scratch();
        let root = bridge.root().join("forest");
        grow(&root, size);
        std::thread::sleep(PAUSE);
        let arguments = ["memory", "route", "--limit", "5", "--root", root.to_str().unwrap(), "--query"];
        let route = |query: &str| timed(|| bridge.cli_ok(&[&arguments[..], &[query]].concat()));
        let first = route("first");
        let unchanged = queries.iter().cycle().take(rounds(queries.len())).map(|(_, query)| route(query));
        let edited = (0..rounds(15)).map(|round| {
            forest::write(&root, "05 daily/2026-12-20.md", &format!("Edit {round}"));
            route(queries[round % queries.len()].1)
        });
        let rows = [
            ("A chat message", median(unchanged.collect())),
            ("All the messages as one", median((0..rounds(15)).map(|_| route(&long_message)).collect())),
            ("A chat message after an edit", median(edited.collect())),
            ("The first, which builds the index", first),
        ];
        table(&format!("`memory route` at {size} files"), "ms", rows);
    }
}

/// The same `/ask` with no helper, the slowest alone, and all five. The bridges take turns.
pub fn side_by_side() {
    let helpers = HELPER_TIMES_MS.map(|time| {
        let script = format!(r#"sleep {}; echo '{{"provenance":"sleep"}}'"#, Duration::from_millis(time).as_secs_f64());
        json!({ "id": format!("sleep{time}"), "command": "/bin/sh", "args": ["-c", script], "required": true })
    });
    let bridges = [0, 1, helpers.len()].map(|count| {
        let mut bridge = scratch();
        bridge.set_helpers(&helpers[..count]).start();
        bridge
    });
    let mut times = [const { Vec::new() }; 3];
    for round in 0..WARM_UP_ROUNDS + rounds(20) {
        for (bridge, times) in bridges.iter().zip(&mut times) {
            std::thread::sleep(PAUSE);
            let time = timed(|| bridge.ask("Hello"));
            times.extend((round >= WARM_UP_ROUNDS).then_some(time));
        }
    }
    let [none, slowest, all] = times.map(median);
    let rows = [("The slowest helper alone (200 ms)", slowest - none), ("Five helpers (160 to 200 ms)", all - none)];
    table("Time that helpers add to a turn", "ms", rows);
}
