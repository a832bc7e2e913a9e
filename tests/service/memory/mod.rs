//! Memory Forest and the skills, through their commands and at the model's end.

mod routing;

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use serde_json::{Value, json};
use testkit::bridge::Bridge;
use testkit::codex::BareCodex;
use testkit::forest::{self, write};

use crate::bridge;

/// A bridge with the realistic forest in its default place, not yet turned on.
fn planted() -> (Bridge, PathBuf) {
    let bridge = bridge();
    let root = bridge.home().join("memory");
    bridge.cli_ok(&["memory", "init"]);
    forest::plant(&root);
    (bridge, root)
}

/// Each finding as its code and path.
fn findings(bridge: &Bridge) -> Vec<String> {
    let report: Value = serde_json::from_str(&bridge.cli(&["memory", "check", "--json"]).stdout).unwrap();
    let line = |finding: &Value| format!("{} {}", finding["code"].as_str().unwrap(), finding["path"].as_str().unwrap());
    report["findings"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn init_makes_the_shared_layout_and_never_overwrites() {
    let bridge = bridge();
    assert!(bridge.cli_error(&["memory", "check"]).contains("memory init"));
    assert!(bridge.cli_ok(&["memory", "init", "--output", "my forest"]).contains("[memory]\nroot = \"/"));
    let root = bridge.root().join("my forest");
    let mut names: Vec<_> = fs::read_dir(&root).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    let layers = ["00 life_archive", "01 xltm", "02 ltm", "03 mtm", "04 stm", "05 daily", "06 istm"];
    assert_eq!(names, [&[".memory-forest"][..], &layers].concat());
    let mut identity: Value =
        serde_json::from_slice(&fs::read(root.join(".memory-forest/forest.json")).unwrap()).unwrap();
    assert_eq!(identity["forest_id"].take().as_str().unwrap().len(), 32);
    let expected =
        json!({ "forest_id": null, "layers": layers, "layout": "layer/domain/branch/leaf", "schema_version": 1 });
    assert_eq!(identity, expected);
    assert!(bridge.cli_ok(&["memory", "check", "--root", "my forest"]).starts_with("The forest in "));
    assert!(bridge.cli_error(&["memory", "init", "--output", "my forest"]).contains("is not empty"));
}

#[test]
fn check_names_each_broken_parent_link_and_mode() {
    let (bridge, root) = planted();
    write(&root, "06 istm/events.jsonl", "{}");
    write(
        &root,
        "05 daily/2027-01-01.md",
        "[[06 istm/events.jsonl]] [[04 stm/cooking/recipes/cre\u{300}me-brûlée#x|y]]",
    );
    write(&root, "03 mtm/home/shed.md", "[[../../02 ltm/home_LTM.md]]");
    assert_eq!(findings(&bridge), [""; 0]);
    write(&root, ".DS_Store", "");
    assert!(bridge.cli_ok(&["memory", "check"]).contains("warning: .DS_Store has no place"));

    write(&root, "03 mtm/home/attic.md", "[[02 ltm/home_LTM]] [[03 mtm/home/garden]] [[../../../02 ltm/home_LTM]]");
    write(&root, "03 mtm/home/cellar.md", "`[[02 ltm/home_LTM]]`");
    write(&root, "04 stm/home/roof/tiles.md", "");
    fs::write(root.join("05 daily/2026-12-06.md"), b"\xff\xfeh\0").unwrap();
    fs::set_permissions(root.join("04 stm/home"), Permissions::from_mode(0o755)).unwrap();
    symlink("2026-12-06.md", root.join("05 daily/2026-12-07.md")).unwrap();
    let expected = [
        "dangling_link 03 mtm/home/attic.md",
        "link_layers 03 mtm/home/attic.md",
        "missing_parent_link 03 mtm/home/cellar.md",
        "mode 04 stm/home",
        "missing_parent 04 stm/home/roof/tiles.md",
        "unreadable 05 daily/2026-12-06.md",
        "symlink 05 daily/2026-12-07.md",
        "stray .DS_Store",
    ];
    assert_eq!(findings(&bridge), expected);
    let ran = bridge.cli(&["memory", "check"]);
    assert!(ran.code == Some(1) && ran.stdout.contains("chmod -R"), "{ran:?}");
}

#[test]
fn one_setting_gives_each_turn_routes_and_no_body() {
    let (mut bridge, root) = planted();
    bridge.add_settings("[memory]\n");
    // A first indexing on a busy machine could outlast the helper's time.
    bridge.cli_ok(&["memory", "route", "--query", ""]);
    bridge.start();
    bridge.ask("No hot water, and the boiler says F22");
    let request = bridge.model.request(1);
    let [("data_helper_memory", section)] = request.untrusted()[..] else { panic!("one section") };
    assert!(section.contains("04 stm/home/maintenance/boiler.md") && section.contains(root.to_str().unwrap()));
    assert!(!request.0.to_string().contains("Vaillant"));

    fs::rename(&root, bridge.root().join("moved")).unwrap();
    assert_eq!(bridge.ask("hello"), "echo: hello");
    assert!(bridge.get("/health/actors/helper:memory")["last_error"].as_str().unwrap().contains("is missing"));
}

#[test]
fn codex_lists_the_installed_skills_and_an_edited_one_is_kept() {
    let bridge = bridge();
    bridge.cli_ok(&["skills", "install"]);
    bridge.cli_ok(&["skills", "install"]);
    let listed = BareCodex::start(&bridge.codex_home()).call("skills/list", &json!({}))["data"][0].take();
    let ours = listed["skills"].as_array().unwrap().iter().filter(|skill| skill["scope"] == "user");
    assert_eq!(ours.map(|skill| &skill["name"]).collect::<Vec<_>>(), ["bridge-authority", "memory-forest"]);
    assert_eq!(listed["errors"], json!([]));

    let skill = bridge.codex_home().join("skills/memory-forest/SKILL.md");
    fs::write(&skill, "Mine").unwrap();
    assert!(bridge.cli_error(&["skills", "install"]).contains("memory-forest/SKILL.md"));
    assert_eq!(fs::read_to_string(&skill).unwrap(), "Mine");
    bridge.cli_ok(&["skills", "install", "--force"]);
    assert!(fs::read_to_string(&skill).unwrap().starts_with("---"));
}

#[test]
fn notes_made_from_the_templates_pass_the_check() {
    let bridge = bridge();
    bridge.cli_ok(&["memory", "init"]);
    for (template, path) in [
        ("tree", "02 ltm/TREE_LTM.md"),
        ("branch", "03 mtm/TREE/BRANCH.md"),
        ("leaf", "04 stm/TREE/BRANCH/LEAF.md"),
        ("daily", "05 daily/2027-01-01.md"),
    ] {
        let template = testkit::codex::repository().join(format!("memory-forest/templates/{template}.md"));
        write(&bridge.home().join("memory"), path, &fs::read_to_string(template).unwrap());
    }
    assert_eq!(findings(&bridge), [""; 0]);
}
