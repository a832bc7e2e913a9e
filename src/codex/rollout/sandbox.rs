//! The sandbox that a thread last ran in.

use std::fs::File;
use std::io;

use serde_json::Value;

use super::{Files, lines};
use crate::model::turn::Sandbox;

/// The mode that a resume has to name. `None` under a permission profile, which Codex restores by
/// itself and a mode would replace.
pub fn to_restore(files: &Files) -> io::Result<Option<Sandbox>> {
    let file = File::open(files.newest().ok_or(io::ErrorKind::NotFound)?)?;
    let context = lines::search_backwards(&file, |start, head| {
        if !String::from_utf8_lossy(head).contains(r#""type":"turn_context""#) {
            return Ok(None);
        }
        Ok(lines::line_at(&file, start)?.and_then(|line| serde_json::from_slice::<Value>(&line).ok()))
    })?;
    let context = &context.unwrap_or_default()["payload"];
    // Where the log does not say, the narrowest is the only safe guess.
    let mode = context["sandbox_policy"]["type"].as_str().and_then(|mode| mode.parse().ok());
    Ok(context["active_permission_profile"].is_null().then_some(mode.unwrap_or(Sandbox::ReadOnly)))
}
