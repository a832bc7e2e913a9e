//! Finds what is broken in a forest: parents, links, modes and strays. It changes nothing.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::document::Document;
use super::layout::{IDENTITY, LAYERS, METADATA, Place, ROOT_MAP, is_event_log, layer_of, link_target};
use super::walk;
use crate::model::problem::Problem;
use crate::render::excerpt;
use crate::settings::private::Flaw;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Finding {
    /// The bridge copes with it, though other Memory Forest tools may not.
    pub is_warning: bool,
    pub path: String,
    pub code: String,
    pub message: String,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

/// The number of documents, and the findings with the errors first.
pub fn check(root: &Path) -> Result<(usize, Vec<Finding>), Problem> {
    let (mut findings, mut documents, mut present) = (Findings::default(), Vec::new(), HashSet::new());
    walk::walk(root, |path, metadata| {
        let is_document = metadata.is_file() && Place::of(path).is_some();
        let is_layer_folder = metadata.is_dir() && layer_of(path).is_some() && path.matches('/').count() < 3;
        if metadata.is_symlink() {
            findings.error(path, "symlink", "is a symlink, which is never followed");
        } else if is_document || is_layer_folder || is_event_log(path) || path.split('/').next() == Some(METADATA) {
            findings.check_mode(path, metadata);
            present.insert(composed(path));
            documents.extend(is_document.then(|| path.to_owned()));
        } else {
            findings.warn(path, "stray", "has no place in the layout, and is skipped");
        }
    })?;
    findings.check_mode(".", &fs::symlink_metadata(root).map_err(|error| Flaw::from(error).problem(root))?);
    if !present.contains(ROOT_MAP) {
        findings.error(ROOT_MAP, "missing_root_map", "is missing");
    }
    for part in LAYERS.into_iter().chain([IDENTITY]).filter(|part| !present.contains(*part)) {
        findings.warn(part, "missing_part", "is missing");
    }
    for path in &documents {
        let text = walk::read(&root.join(path)).and_then(|(bytes, _)| String::from_utf8(bytes).or(Err(Flaw::NotText)));
        match text {
            Ok(text) => findings.check_links(&composed(path), &Document::parse(&text), &present),
            Err(flaw) => findings.error(path, "unreadable", flaw.to_string()),
        }
    }
    findings.0.sort();
    findings.0.dedup();
    Ok((documents.len(), findings.0))
}

/// Some file systems and editors write accents as separate characters.
fn composed(path: &str) -> String {
    path.nfc().collect()
}

impl Findings {
    fn error(&mut self, path: &str, code: &str, message: impl Into<String>) {
        self.0.push(Finding { is_warning: false, path: path.into(), code: code.into(), message: message.into() });
    }

    fn warn(&mut self, path: &str, code: &str, message: &str) {
        self.0.push(Finding { is_warning: true, path: path.into(), code: code.into(), message: message.into() });
    }

    fn check_mode(&mut self, path: &str, metadata: &Metadata) {
        let (found, wanted) = (metadata.mode() & 0o777, if metadata.is_dir() { 0o700 } else { 0o600 });
        if found != wanted {
            self.error(path, "mode", format!("has mode {found:o} instead of {wanted:o}"));
        }
    }

    fn check_links(&mut self, path: &str, document: &Document, present: &HashSet<String>) {
        let mut targets = HashSet::new();
        for link in &document.links {
            let named = link_target(path, &composed(link)).unwrap_or_default();
            let shown = excerpt(link);
            match [format!("{named}.md"), named].into_iter().find(|target| present.contains(target)) {
                None => {
                    self.error(path, "dangling_link", format!("links to [[{shown}]], which is no path in the forest"))
                }
                Some(target) if layer_of(path).zip(layer_of(&target)).is_some_and(|(a, b)| a.abs_diff(b) == 1) => {
                    targets.insert(target);
                }
                Some(_) => self.error(
                    path,
                    "link_layers",
                    format!("links to [[{shown}]], which is not in a layer next to its own"),
                ),
            }
        }
        match Place::parent_of(path) {
            Some(parent) if !present.contains(&parent) => {
                self.error(path, "missing_parent", format!("has no parent: {parent} is missing"));
            }
            Some(parent) if !targets.contains(&parent) => {
                let link = parent.strip_suffix(".md").unwrap_or_default();
                self.error(path, "missing_parent_link", format!("lacks the link to its parent, [[{link}]]"));
            }
            _ => {}
        }
    }
}
