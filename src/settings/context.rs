use std::path::PathBuf;

use super::Home;
use super::source::{Section, Source};
use crate::model::problem::Problem;

pub const DEFAULT_FOREST: &str = "memory";
const DEFAULT_MANIFEST: &str = "helpers.json";

/// Where a turn's local context comes from. Each source is on when its section is present.
#[derive(Clone, Debug)]
pub struct ContextSettings {
    pub manifest: Option<PathBuf>,
    pub forest: Option<PathBuf>,
}

impl ContextSettings {
    pub(super) fn read(source: &mut Source, home: &Home) -> Result<Self, Problem> {
        let path = |key, default| {
            move |section: &mut Section| Ok(home.resolve(section.text(key)?.as_deref().unwrap_or(default)))
        };
        Ok(Self {
            manifest: source.read_if_present("helpers", path("manifest", DEFAULT_MANIFEST))?,
            forest: source.read_if_present("memory", path("root", DEFAULT_FOREST))?,
        })
    }
}
