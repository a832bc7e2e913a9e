use std::fs;
use std::process::Command;

use testkit::process::run_with_input;
use testkit::{codex, python};

/// Each planted text is in two halves, so that this file passes the check itself.
#[test]
fn the_check_for_private_data_finds_each_kind() {
    let folder = tempfile::tempdir().unwrap();
    let filler = "a1B2".repeat(10);
    let planted = [
        (".env", ["", ""], "a private file"),
        ("key", ["-----BEGIN PRIVATE KEY-----\r\n", &filler], "a private key"),
        ("bot", ["5550100099:AA", &filler], "a token"),
        ("path", ["cwd = \"/Users", "/somebody/code\""], "a home path"),
        ("mail", ["somebody@", "made-up-provider.com"], "an e-mail address"),
        ("phone", ["+1 (202) 000", "-0000"], "a phone number"),
    ];
    planted.iter().for_each(|(name, halves, _)| fs::write(folder.path().join(name), halves.concat()).unwrap());
    std::os::unix::fs::symlink("nowhere", folder.path().join("link")).unwrap();
    fs::write(folder.path().join("fine"), "owner@example.com +1 202 555 0123 /home/you/code notes/home/garden.md")
        .unwrap();

    let mut scan = Command::new(python::interpreter());
    scan.arg(codex::repository().join("testkit/python/private_data.py")).current_dir(folder.path());
    let ran = run_with_input(&mut scan, &(planted.map(|(name, ..)| name).join("\0") + "\0link\0fine"));
    let kinds: Vec<&str> = ran.stderr.lines().map(|line| line.rsplit(": ").next().unwrap()).collect();
    assert_eq!((ran.code, kinds), (Some(1), [&planted.map(|(.., kind)| kind)[..], &["a symlink"]].concat()));
}
