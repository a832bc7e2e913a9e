//! What a caller may ask for. It is a model, and must not be able to widen its own reach.

use std::path::{Path, PathBuf};

use super::failure::invalid;
use crate::codex::pool::{Launch, real, trusted_projects};
use crate::model::problem::Problem;
use crate::model::turn::Sandbox;
use crate::settings::Home;

const OWNER_ONLY: &str = "Only the user can allow it, by adding `--allow-full-access` to this server's arguments.";
/// The sandbox guards the first two only below the writable folder. npm keeps Codex in the third.
const GUARDED: [&str; 3] = [".git", ".codex", "node_modules"];

pub struct Reach {
    is_unlimited: bool,
    home: Home,
    started_in: PathBuf,
    /// The folders on PATH, and those of Codex and of this program.
    programs: Vec<PathBuf>,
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
    pub fn new(is_unlimited: bool, home: &Home, launch: &Launch) -> Self {
        let mut programs: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
        programs.retain(|folder| folder.is_absolute());
        let codex = programs.iter().map(|folder| folder.join(&launch.bin)).find(|file| file.is_file());
        let files = codex.into_iter().chain(std::env::current_exe().ok());
        programs.extend(files.flat_map(|file| [real(&file), file]).filter_map(|file| Some(file.parent()?.to_owned())));
        Self { is_unlimited, home: home.clone(), started_in: real(&launch.cwd), programs }
    }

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
        if real(&codex.join("config.toml")).starts_with(folder) {
            return Some("it contains Codex's config".to_owned());
        }
        let projects = [codex.join("worktrees"), real(&self.home.workspace())];
        let in_projects = projects.iter().find_map(|projects| folder.strip_prefix(projects).ok());
        let is_hidden = folder.strip_prefix(&user).is_ok_and(|rest| rest.to_string_lossy().starts_with('.'));
        let is_in_library = folder.strip_prefix(user.join("Library")).is_ok_and(|rest| !is_cloud_drive(rest));
        if in_projects.is_none()
            && (is_hidden || is_in_library || folder.starts_with(codex) || folder.starts_with(bridge))
        {
            return Some("it holds the settings of the user's programs".to_owned());
        }
        // Its `.codex` would be writable, and can name programs to start.
        if let Some(project) =
            trusted_projects().iter().find(|project| *project != folder && project.starts_with(folder))
        {
            return Some(format!("it contains {}, whose settings Codex trusts", project.display()));
        }
        // The project that the user is working in may have tools of its own on PATH.
        if !self.started_in.starts_with(folder)
            && self.programs.iter().any(|programs| real(programs).starts_with(folder))
        {
            return Some("it holds programs that run outside the sandbox".to_owned());
        }
        let is_guarded =
            in_projects.unwrap_or(folder).iter().any(|name| GUARDED.iter().any(|guarded| name == *guarded));
        is_guarded.then(|| "programs named in it run outside the sandbox".to_owned())
    }
}

/// macOS keeps these, and so people's projects, among the settings in `~/Library`.
fn is_cloud_drive(in_library: &Path) -> bool {
    ["CloudStorage", "Mobile Documents"].iter().any(|drive| in_library.starts_with(drive))
}
