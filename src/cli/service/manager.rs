//! What launchd and systemd have in common: a unit, its file, and steps that can be shown or taken.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::cli::output::indented;
use crate::cli::process;
use crate::model::problem::Problem;
use crate::settings::Home;
use crate::settings::private::{self, Flaw, shell_word};

/// Only a file that holds this is replaced or removed.
pub const MARK: &str = "Written by `codex-bridge service install`, which replaces any edit.";
const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Bridge,
    Overlay,
}

impl Part {
    pub fn subcommand(self) -> &'static str {
        if self == Self::Bridge { "run" } else { "overlay" }
    }
}

pub struct Unit {
    pub part: Part,
    pub name: String,
    /// For a manager that keeps no log of its own.
    pub log: PathBuf,
}

impl Unit {
    /// Each home has units of its own, so that installing one never replaces another's.
    pub fn new(home: &Home, part: Part) -> Self {
        let stem = if part == Part::Bridge { "codex-bridge" } else { "codex-bridge-overlay" };
        let digest = Sha256::digest(home.root().as_os_str().as_bytes());
        let name = if home.is_default() { stem.to_owned() } else { format!("{stem}-{}", hex::encode(&digest[..4])) };
        Self { part, name, log: home.state().join(format!("{stem}.log")) }
    }
}

/// No text in it has a control character.
pub struct Definition {
    pub program: String,
    pub variables: BTreeMap<String, String>,
    pub keep_awake: bool,
}

#[derive(Default)]
pub struct Standing {
    /// The file from which the manager has loaded a unit of this name.
    pub file: Option<PathBuf>,
    pub pid: Option<u32>,
    /// In the manager's own words.
    pub state: String,
}

pub trait Manager {
    fn file(&self, unit: &Unit) -> PathBuf;
    fn render(&self, unit: &Unit, definition: &Definition) -> Result<String, Problem>;
    fn standing(&self, unit: &Unit) -> Result<Standing, Problem>;
    /// Starts the unit afresh from its file, whether or not it runs.
    fn start(&self, unit: &Unit) -> Vec<Step>;
    fn remove(&self, unit: &Unit) -> Vec<Step>;
    fn logs(&self, unit: &Unit, lines: u32, follow: bool) -> Vec<String>;
    /// Tells the user when the service runs.
    fn lifetime(&self) -> &'static str;
}

#[derive(Clone, Serialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum Step {
    Write {
        file: PathBuf,
        text: String,
    },
    Delete {
        file: PathBuf,
    },
    Run {
        command: Vec<String>,
    },
    /// Run only if the unit is loaded, and finished only once it is not.
    Unload {
        command: Vec<String>,
    },
}

impl Step {
    pub fn describe(&self) -> String {
        match self {
            Self::Write { file, text } => format!("Would write {}:\n\n{}\n", file.display(), indented(text)),
            Self::Delete { file } => format!("Would delete {}", file.display()),
            Self::Run { command } => format!("Would run: {}", shown(command)),
            Self::Unload { command } => format!("Would run, if it is loaded: {}", shown(command)),
        }
    }

    pub async fn perform(self) -> Result<(), Problem> {
        crate::blocking(move || match &self {
            Self::Write { file, text } => {
                let folder = file.parent().map_or(Ok(()), fs::create_dir_all).map_err(Flaw::Io);
                folder.and_then(|()| private::write(file, text)).map_err(|flaw| flaw.problem(file))
            }
            Self::Delete { file } => fs::remove_file(file).map_err(|error| Flaw::Io(error).problem(file)),
            Self::Run { command } | Self::Unload { command } => output_of(command).map(drop),
        })
        .await
    }
}

pub fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| word.to_string()).collect()
}

fn shown(words: &[String]) -> String {
    words.iter().map(|word| shell_word(Path::new(word))).collect::<Vec<_>>().join(" ")
}

pub fn command(words: &[String]) -> Command {
    let mut command = process::child(&words[0]);
    command.args(&words[1..]);
    command
}

pub fn output_of(words: &[String]) -> Result<String, Problem> {
    let output = command(words).output().map_err(|error| cannot_run(words, &error))?;
    succeeded(words, &output)
}

pub fn succeeded(words: &[String], output: &std::process::Output) -> Result<String, Problem> {
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    let message = format!("`{}` failed ({}): {}", shown(words), output.status, complaint.trim());
    let fix = "Run this as yourself, without sudo or su, while you are logged in on this computer.";
    Err(Problem::new("service_manager", message, fix))
}

pub fn cannot_run(words: &[String], error: &io::Error) -> Problem {
    let fix = "Without launchd or systemd, have your own supervisor start `codex-bridge run`.";
    Problem::new("service_manager", format!("`{}` cannot be run: {error}.", words[0]), fix)
}

pub fn refuse_foreign_file(file: &Path) -> Result<(), Problem> {
    let Ok(metadata) = fs::symlink_metadata(file) else { return Ok(()) };
    let text = || private::text_of(fs::File::open(file).ok()?, MAX_FILE_BYTES).ok();
    if metadata.is_file() && text().is_some_and(|text| text.contains(MARK)) { Ok(()) } else { Err(not_ours(file)) }
}

pub fn not_ours(file: &Path) -> Problem {
    let message = format!("{} was not written by `codex-bridge service install`, so it is left alone.", file.display());
    Problem::new("not_ours", message, "Manage that service yourself, or stop it and move its file away.")
}

#[cfg(test)]
mod tests {
    use super::super::launchd::Launchd;
    use super::super::systemd::Systemd;
    use super::*;

    fn example(manager: &dyn Manager, user: &str, path: &str) -> String {
        let home = format!("{user}/.codex-bridge");
        let log = format!("{home}/state/codex-bridge.log").into();
        let variables = [("CODEX_BRIDGE_HOME".to_owned(), home), ("PATH".to_owned(), path.to_owned())].into();
        let definition =
            Definition { program: format!("{user}/.cargo/bin/codex-bridge"), variables, keep_awake: false };
        manager.render(&Unit { part: Part::Bridge, name: "codex-bridge".to_owned(), log }, &definition).unwrap()
    }

    #[test]
    fn the_service_examples_are_what_install_writes() {
        let unit = example(&Systemd, "/home/you", "/usr/local/bin:/usr/bin:/bin");
        assert_eq!(unit, include_str!("../../../examples/service/codex-bridge.service"));
        let agent = example(&Launchd, "/Users/you", "/opt/homebrew/bin:/usr/bin:/bin");
        assert_eq!(agent, include_str!("../../../examples/service/local.codex-bridge.plist"));
    }
}
