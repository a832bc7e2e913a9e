//! `memory route`: its answer, its freshness, what it leaves alone, and how often it is right.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use testkit::bridge::Bridge;
use testkit::eventually;
use testkit::forest::{self, write};

use super::planted;

#[track_caller]
fn route(bridge: &Bridge, query: &str) -> Value {
    let ran = bridge.cli_with_input(&["memory", "route"], &json!({ "query": query }).to_string());
    serde_json::from_str(&ran.stdout).expect(&ran.stderr)
}

#[track_caller]
fn paths(bridge: &Bridge, query: &str) -> Vec<String> {
    let path = |result: &Value| result["route"]["path"].as_str().unwrap().to_owned();
    route(bridge, query)["results"].as_array().unwrap().iter().map(path).collect()
}

fn listing(root: &Path) -> Vec<u8> {
    Command::new("ls").arg("-lRA").arg(root).output().unwrap().stdout
}

/// Run with `--nocapture` for the figures.
fn assert_top_three_rate(name: &str, queries: &str) {
    let (bridge, _) = planted();
    let queries = forest::labelled(queries);
    let rank = |(label, query): &(&str, &str)| {
        let is_right = |path: &str| path.ends_with(&format!("/{label}.md"));
        assert_eq!(forest::documents().iter().filter(|(path, ..)| is_right(path)).count(), 1, "{label}");
        paths(&bridge, query).iter().position(|path| is_right(path)).unwrap_or(usize::MAX)
    };
    let ranks: Vec<usize> = queries.iter().map(rank).collect();
    let [first, top_three] = [1, 3].map(|places| ranks.iter().filter(|rank| **rank < places).count());
    println!("{name}: of {}, {first} first and {top_three} in the top three", queries.len());
    assert!(top_three * 10 >= queries.len() * 9);
}

#[test]
fn the_right_route_is_in_the_top_three_for_the_tuning_queries() {
    assert_top_three_rate("tuning", forest::TUNING);
}

#[test]
fn the_right_route_is_in_the_top_three_for_the_held_out_queries() {
    assert_top_three_rate("held out", forest::HELD_OUT);
}

#[test]
fn a_route_has_its_parents_and_provenance_and_nothing_of_the_body() {
    let (bridge, root) = planted();
    let path = "04 stm/home/garden/tomatoes.md";
    let before = listing(&root);
    let mut answer = route(&bridge, "blight? (\"copper\" OR* -x:^");
    assert_eq!(listing(&root), before);
    assert!(!answer.to_string().contains(root.to_str().unwrap()));
    let result = answer["results"][0].as_object_mut().unwrap();
    assert!(result.remove("score").unwrap().as_f64() < Some(0.0) && result.remove("mtime_ns").unwrap().is_i64());
    assert_eq!(result.remove("sha256").unwrap().as_str().unwrap().len(), 64);
    let expected = json!({
        "route": {
            "path": path, "route_key": "stm/home/garden/tomatoes",
            "layer": { "directory": "04 stm", "name": "stm", "number": 4 },
            "domain": "home", "branch": "garden", "leaf": "tomatoes",
        },
        "title": "Tomatoes",
        "size": fs::metadata(root.join(path)).unwrap().len(),
        "parents": [
            { "path": "01 xltm/XLTM.md", "title": "Root map" },
            { "path": "02 ltm/home_LTM.md", "title": "Home" },
            { "path": "03 mtm/home/garden.md", "title": "Garden" },
        ],
        "sources": ["05 daily/2026-07-14.md"],
    });
    assert_eq!(answer["results"], json!([expected]));
    for small_talk in ["", "?!", "OK, thank you!"] {
        assert_eq!(paths(&bridge, small_talk), [""; 0]);
    }
    assert!(bridge.cli_with_input(&["memory", "route"], "{}").stderr.contains("missing field `query`"));
}

#[test]
fn edits_are_followed_at_once_and_a_damaged_index_is_rebuilt() {
    let (bridge, root) = planted();
    let (note, renamed) = ("05 daily/2027-01-01.md", "05 daily/2027-01-02.md");
    for (now, before) in [("quokka", "wombat"), ("wombat", "quokka"), ("numbat", "wombat")] {
        write(&root, note, now);
        assert_eq!([paths(&bridge, now), paths(&bridge, before)], [vec![note], vec![]]);
    }
    fs::rename(root.join(note), root.join(renamed)).unwrap();
    assert_eq!(paths(&bridge, "numbat"), [renamed]);

    let mut state = fs::read_dir(bridge.home().join("state")).unwrap().map(|entry| entry.unwrap().path());
    let index = state.find(|path| path.file_name().unwrap().to_str().unwrap().starts_with("memory-")).unwrap();
    eventually("an unchanged forest to leave the index unchanged", || {
        let before = fs::read(&index).unwrap();
        route(&bridge, "numbat");
        (fs::read(&index).unwrap() == before).then_some(())
    });
    fs::write(&index, "damaged".repeat(1000)).unwrap();
    assert_eq!(paths(&bridge, "numbat"), [renamed]);
    fs::remove_dir_all(bridge.home().join("state")).unwrap();
    assert_eq!(paths(&bridge, "numbat"), [renamed]);
    assert!(!bridge.home().join("state").exists());
}

#[test]
fn searches_that_build_the_index_together_agree() {
    let (bridge, _) = planted();
    let answers = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(|| paths(&bridge, "Vaillant"))).map(|search| search.join().unwrap())
    });
    assert_eq!(answers, [["04 stm/home/maintenance/boiler.md"]; 4]);
}

#[test]
fn symlinks_strays_and_raw_events_are_never_routed_to() {
    let (bridge, root) = planted();
    write(bridge.root(), "outside/note.md", "quokka");
    symlink(bridge.root().join("outside"), root.join("03 mtm/linked")).unwrap();
    symlink(bridge.root().join("outside/note.md"), root.join("03 mtm/home/linked.md")).unwrap();
    assert!(Command::new("mkfifo").arg(root.join("03 mtm/home/quokka.md")).status().unwrap().success());
    for stray in ["README.md", ".obsidian/a.md", "03 mtm/a.md", "03 mtm/home/._garden.md", "06 istm/events.jsonl"] {
        write(&root, stray, "quokka");
    }
    write(&root, "03 mtm/home/huge.md", &"quokka ".repeat(600_000));
    fs::remove_dir_all(root.join("02 ltm")).unwrap();
    write(&root, "03 mtm/pets/orphan.md", "quokka");
    assert_eq!(paths(&bridge, "quokka"), ["03 mtm/pets/orphan.md"]);

    symlink(&root, bridge.root().join("alias")).unwrap();
    assert!(bridge.cli_error(&["memory", "route", "--root", "alias/", "--query", "a"]).contains("is a symlink"));
}
