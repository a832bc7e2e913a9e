use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::json;

use super::Outcome;
use super::output::Output;
use crate::model::problem::Problem;
use crate::settings::Home;
use crate::settings::private::Flaw;

const FILES: [(&str, &str); 6] = [
    ("bridge-authority/SKILL.md", include_str!("../../skills/bridge-authority/SKILL.md")),
    ("memory-forest/SKILL.md", include_str!("../../skills/memory-forest/SKILL.md")),
    ("memory-forest/templates/tree.md", include_str!("../../memory-forest/templates/tree.md")),
    ("memory-forest/templates/branch.md", include_str!("../../memory-forest/templates/branch.md")),
    ("memory-forest/templates/leaf.md", include_str!("../../memory-forest/templates/leaf.md")),
    ("memory-forest/templates/daily.md", include_str!("../../memory-forest/templates/daily.md")),
];

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Install the skills for authority onboarding and for the Memory Forest
    Install {
        /// Install in this folder instead of $CODEX_HOME/skills
        #[arg(long, value_name = "DIR")]
        output: Option<PathBuf>,
        /// Also replace files that differ, such as edited ones or those of an older version
        #[arg(long)]
        force: bool,
    },
}

impl Args {
    pub fn run(self, output: Output) -> Outcome {
        let Action::Install { output: folder, force } = self.action;
        let folder = folder.unwrap_or_else(|| Home::codex_home().join("skills"));
        install(&folder, force)?;
        let skills: Vec<&str> = FILES.iter().filter_map(|(name, _)| name.strip_suffix("/SKILL.md")).collect();
        let (names, shown) = (skills.join(" and "), folder.to_string_lossy());
        let text = format!("Installed {names} in {shown}. Restart Codex if it does not list them.");
        output.say(&json!({ "ok": true, "folder": shown, "skills": skills }), &text);
        Ok(ExitCode::SUCCESS)
    }
}

fn install(folder: &Path, force: bool) -> Result<(), Problem> {
    let differs = |(name, text): &(&str, &str)| fs::read(folder.join(name)).is_ok_and(|found| found != text.as_bytes());
    let differing: Vec<&str> = FILES.into_iter().filter(differs).map(|(name, _)| name).collect();
    if !force && !differing.is_empty() {
        let message =
            format!("These files in {} differ from this version's: {}.", folder.display(), differing.join(", "));
        return Err(Problem::new("would_overwrite", message, "Replace them with --force."));
    }
    FILES.into_iter().try_for_each(|(name, text)| {
        let path = folder.join(name);
        let written = fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| fs::write(&path, text));
        written.map_err(|error| Flaw::Io(error).problem(&path))
    })
}
