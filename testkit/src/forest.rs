//! A realistic Memory Forest, with model-labelled messages and the route that answers each.

use std::fs::{DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

const DOCUMENTS: &str = include_str!("../forest/documents.txt");
pub const TUNING: &str = include_str!("../forest/tuning.tsv");
pub const HELD_OUT: &str = include_str!("../forest/held-out.tsv");

/// The end of the right route without `.md`, and the message.
pub fn labelled(queries: &str) -> Vec<(&str, &str)> {
    queries.lines().filter_map(|line| line.split_once('\t')).collect()
}

/// Path, title and body.
pub fn documents() -> Vec<(&'static str, &'static str, &'static str)> {
    let read = |document: &'static str| {
        let (heading, body) = document.split_once('\n').unwrap();
        let (path, title) = heading.split_once(" | ").unwrap();
        (path, title, body)
    };
    DOCUMENTS.split("\n=== ").skip(1).map(read).collect()
}

/// As a link names it.
fn parent(path: &str) -> Option<String> {
    match path.split('/').collect::<Vec<_>>()[..] {
        ["02 ltm", _] => Some("01 xltm/XLTM".to_owned()),
        ["03 mtm", tree, _] => Some(format!("02 ltm/{tree}_LTM")),
        ["04 stm", tree, branch, _] => Some(format!("03 mtm/{tree}/{branch}")),
        _ => None,
    }
}

/// Writes one private file, and the private folders above it.
pub fn write(root: &Path, path: &str, text: &str) {
    let path = root.join(path);
    DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap()).unwrap();
    let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path).unwrap();
    file.write_all(text.as_bytes()).unwrap();
}

pub fn plant(root: &Path) {
    let documents = documents();
    for (path, title, body) in &documents {
        let up = parent(path).map(|parent| format!("Parent: [[{parent}]]\n\n")).unwrap_or_default();
        let children = documents.iter().filter(|(child, ..)| parent(child).as_deref() == path.strip_suffix(".md"));
        let down: String =
            children.map(|(child, title, _)| format!("- [[{}|{title}]]\n", child.trim_end_matches(".md"))).collect();
        write(root, path, &format!("# {title}\n\n{up}{body}\n\n{down}"));
    }
}
