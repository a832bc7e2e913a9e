//! Lists and reads a forest without following a symlink.

use std::fs::{self, File, Metadata};
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use rustix::fs::OFlags;

use super::layout::{METADATA, layer_of};
use crate::model::problem::Problem;
use crate::settings::private::Flaw;

const MAX_DOCUMENT_BYTES: u64 = 4 << 20;
const MAX_ENTRIES: usize = 100_000;
/// Folders above a leaf: its layer, tree and branch.
const MAX_DEPTH: usize = 3;

/// Visits every entry by its relative path. It enters only folders that can belong to a forest.
pub fn walk(root: &Path, mut visit: impl FnMut(&str, &Metadata)) -> Result<(), Problem> {
    check_root(root)?;
    let (mut folders, mut count) = (vec![(String::new(), 0)], 0);
    while let Some((folder, depth)) = folders.pop() {
        let entries = match fs::read_dir(root.join(&folder)) {
            Ok(entries) => entries,
            Err(error) if depth == 0 => return Err(Flaw::from(error).problem(root)),
            // It has just been removed, or its mode is one that `memory check` reports.
            Err(_) => continue,
        };
        for entry in entries.flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            let path = folder.clone() + &entry.file_name().to_string_lossy();
            visit(&path, &metadata);
            if metadata.is_dir() && depth < MAX_DEPTH && (layer_of(&path).is_some() || path == METADATA) {
                folders.push((path + "/", depth + 1));
            }
            count += 1;
            if count > MAX_ENTRIES {
                let message = format!("The forest holds more than {MAX_ENTRIES} files and folders.");
                return Err(Problem::new("forest_too_large", message, "Move old documents out of it."));
            }
        }
    }
    Ok(())
}

fn check_root(root: &Path) -> Result<(), Problem> {
    let flaw = match fs::symlink_metadata(root) {
        Ok(metadata) if metadata.is_dir() => return Ok(()),
        Ok(metadata) if metadata.is_symlink() => Flaw::Symlink,
        Ok(_) => Flaw::NotA("folder"),
        Err(error) => error.into(),
    };
    let fix = "Name the forest's real folder, or make one with `codex-bridge memory init`.";
    Err(Problem::new("no_forest", format!("The forest {} {flaw}.", root.display()), fix))
}

pub fn read(path: &Path) -> Result<(Vec<u8>, Metadata), Flaw> {
    // It may have become a symlink or a named pipe since it was listed.
    let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed();
    let file = File::options().read(true).custom_flags(flags).open(path)?;
    let metadata = file.metadata()?;
    if metadata.len() > MAX_DOCUMENT_BYTES {
        return Err(Flaw::TooLarge(MAX_DOCUMENT_BYTES));
    }
    let mut bytes = Vec::new();
    file.take(MAX_DOCUMENT_BYTES).read_to_end(&mut bytes)?;
    Ok((bytes, metadata))
}
