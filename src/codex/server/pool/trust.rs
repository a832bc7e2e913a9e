//! Which folders' own `.codex` settings a job may load.
//!
//! Such settings can start programs outside the sandbox. Codex reads them from every folder of a
//! trusted project, but its sandbox guards only the `.codex` at the top of the writable folder. So
//! one job could write settings that the next one loads.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::codex::config;
use crate::settings::Home;

/// The real paths that the owner's Codex config trusts by name. Codex's own account of its config
/// would include what a project says of itself.
pub fn trusted_projects() -> Vec<PathBuf> {
    let config = config::read(&Home::codex_home());
    let projects = config["projects"].as_object().into_iter().flatten();
    projects.filter(|(_, project)| project["trust_level"] == "trusted").map(|(path, _)| real(Path::new(path))).collect()
}

/// Also for a path that does not exist yet, since Codex could create it.
pub fn real(path: &Path) -> PathBuf {
    let through = |existing: &Path| Some(existing.canonicalize().ok()?.join(path.strip_prefix(existing).ok()?));
    path.ancestors().find_map(through).unwrap_or_else(|| path.to_owned())
}

/// For a working directory that could inherit trust.
pub struct Distrust {
    /// The nearest folder whose settings count.
    pub settings_from: PathBuf,
    /// For the thread's own config.
    pub projects: Value,
}

impl Distrust {
    /// Goes by where `cwd` lies and not by what it holds, which a running job could change.
    pub fn of(cwd: &Path) -> Option<Self> {
        let (trusted, real_cwd) = (trusted_projects(), real(cwd));
        let is_named = |folder: &Path| trusted.contains(&real(folder));
        let nearest = real_cwd.ancestors().find(|folder| is_named(folder));
        // A worktree has the trust of its main checkout.
        let is_worktree = |folder: &Path| folder.join(".git").symlink_metadata().is_ok_and(|git| !git.is_dir());
        let inherits = match nearest {
            Some(nearest) => nearest != real_cwd,
            None => !trusted.is_empty() && real_cwd.ancestors().any(is_worktree),
        };
        let unnamed = cwd.ancestors().chain(real_cwd.ancestors()).filter(|folder| !is_named(folder));
        inherits.then(|| Self {
            settings_from: nearest.unwrap_or(Path::new("/")).to_owned(),
            projects: unnamed.map(|folder| (folder.to_string_lossy(), json!({ "trust_level": "untrusted" }))).collect(),
        })
    }
}
