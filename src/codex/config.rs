//! Codex's own files, for what has to be known without asking Codex. Everything here blocks.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use serde_json::Value;

/// `Null` if it is missing or broken, which Codex itself reports.
pub fn read(codex_home: &Path) -> Value {
    let text = fs::read_to_string(codex_home.join("config.toml")).unwrap_or_default();
    toml::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default()
}

/// `None` if there is no such file.
pub fn changed_at(file: &Path) -> Option<SystemTime> {
    file.metadata().and_then(|metadata| metadata.modified()).ok()
}
