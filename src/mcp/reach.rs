//! What a caller may ask for. It is a model, and must not be able to widen its own reach.

use std::path::{Path, PathBuf};

use super::failure::invalid;
use crate::model::problem::Problem;
use crate::model::turn::Sandbox;
use crate::settings::Home;

const OWNER_ONLY: &str = "Only the user can allow it, by adding `--allow-full-access` to this server's arguments.";

pub struct Reach {
    pub is_unlimited: bool,
    pub home: Home,
}

/// The real path of a working directory.
pub fn folder(given: &str) -> Result<PathBuf, Problem> {
    let refuse = |why: &dyn std::fmt::Display| {
        invalid(format!("The working directory {given:?} cannot be used: {why}."), "Name a folder that exists.")
    };
    let path = Home::expand(given).canonicalize().map_err(|error| refuse(&error))?;
    if path.is_dir() { Ok(path) } else { Err(refuse(&"it is not a folder")) }
}

impl Reach {
    /// `folder` is a real path.
    pub fn check(&self, sandbox: Sandbox, folder: &Path) -> Result<(), Problem> {
        match sandbox {
            _ if self.is_unlimited => Ok(()),
            Sandbox::ReadOnly => Ok(()),
            Sandbox::DangerFullAccess => Err(invalid("danger-full-access is refused.", OWNER_ONLY)),
            Sandbox::WorkspaceWrite => self.objection(folder).map_or(Ok(()), |why| {
                let message = format!("Writing in {} is refused, because {why}.", folder.display());
                Err(invalid(message, &format!("Name the project's own folder instead. {OWNER_ONLY}")))
            }),
        }
    }

    fn objection(&self, folder: &Path) -> Option<String> {
        let (user, codex, bridge) = (real(&Home::expand("~")), real(&Home::codex_home()), real(self.home.root()));
        let homes = [(&user, "the user's home"), (&codex, "Codex's home"), (&bridge, "the home of codex-bridge")];
        if let Some((_, name)) = homes.iter().find(|(home, _)| home.starts_with(folder)) {
            return Some(format!("it contains {name}"));
        }
        let projects = [codex.join("worktrees"), real(&self.home.workspace())];
        let in_projects = projects.iter().find_map(|projects| folder.strip_prefix(projects).ok());
        let is_hidden = folder.strip_prefix(&user).is_ok_and(|rest| rest.to_string_lossy().starts_with('.'));
        if in_projects.is_none() && (is_hidden || folder.starts_with(codex) || folder.starts_with(bridge)) {
            return Some("it holds the settings of the user's programs".to_owned());
        }
        // The sandbox guards these two only below the writable folder.
        let is_guarded = in_projects.unwrap_or(folder).iter().any(|name| name == ".git" || name == ".codex");
        is_guarded.then(|| "programs named in it run outside the sandbox".to_owned())
    }
}

/// Also for a path that does not exist yet, since Codex could create it.
fn real(path: &Path) -> PathBuf {
    let through = |existing: &Path| Some(existing.canonicalize().ok()?.join(path.strip_prefix(existing).ok()?));
    path.ancestors().find_map(through).unwrap_or_else(|| path.to_owned())
}
