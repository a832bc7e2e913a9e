use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::{Value, json};

use super::Outcome;
use super::input::{not_a_terminal, read_file};
use super::output::Output;
use crate::model::problem::Problem;
use crate::prompt::authority::Authority;
use crate::prompt::templates::{self, Answers, Existing, QUESTIONS};
use crate::settings::Home;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write the files from a few answers
    Init {
        /// Take the answers from a JSON file instead of asking
        #[arg(long, value_name = "FILE")]
        answers: Option<PathBuf>,
        /// Write to this folder instead of the home's
        #[arg(long, value_name = "DIR")]
        output: Option<PathBuf>,
        /// Also replace files that hold your own answers or edits
        #[arg(long)]
        force: bool,
    },
    /// Check the files as every turn does
    Validate {
        /// Check this folder instead of the home's
        folder: Option<PathBuf>,
    },
}

impl Args {
    pub fn run(self, home: &Home, output: Output) -> Outcome {
        let (folder, verb) = match self.action {
            Action::Validate { folder: Some(folder) } if !folder.exists() => {
                let fix = "Name another folder, or write it with `codex-bridge authority init --output DIR`.";
                return Err(Problem::new("not_found", format!("{} is missing.", folder.display()), fix));
            }
            Action::Validate { folder } => (folder.unwrap_or_else(|| home.authority()), "Checked"),
            Action::Init { answers, output: folder, force } => {
                let folder = folder.map_or_else(|| home.create().map(|()| home.authority()), Ok)?;
                init(&folder, answers.as_deref(), force)?;
                (folder, "Wrote")
            }
        };
        let authority = Authority::load(&folder)?;
        let files: Vec<Value> =
            authority.files().map(|(name, body)| json!({ "name": name, "bytes": body.len() })).collect();
        let text = format!("{verb} the seven authority files in {}: all are valid.", folder.display());
        output.say(&json!({ "ok": true, "files": files }), &text);
        Ok(ExitCode::SUCCESS)
    }
}

fn init(folder: &Path, answers_file: Option<&Path>, force: bool) -> Result<(), Problem> {
    let edited = templates::edited_files(folder);
    if !force && !edited.is_empty() {
        let message = format!("These files hold your own answers or edits: {}.", edited.join(", "));
        return Err(Problem::new("would_overwrite", message, "Edit them directly, or replace all seven with --force."));
    }
    let answers = match answers_file {
        Some(path) => read_answers(path)?,
        None if std::io::stdin().is_terminal() => interview()?,
        None => return Err(not_a_terminal("--answers FILE")),
    };
    templates::write(folder, &answers, Existing::Replace).map(drop)
}

pub fn read_answers(path: &Path) -> Result<Answers, Problem> {
    Answers::from_json(&read_file(path, "examples/authority/answers.json shows the form.")?)
}

fn interview() -> Result<Answers, Problem> {
    let cancelled =
        |_| Problem::new("cancelled", "Cancelled; nothing was written.", "Run the command again to start over.");
    cliclack::intro("Your answers go to the model with every turn. Enter skips a question.").map_err(cancelled)?;
    let mut answers = Answers::default();
    for question in QUESTIONS {
        let answer: String = cliclack::input(question.prompt)
            .placeholder(question.neutral)
            .required(false)
            .validate(|answer: &String| Answers::default().set(question, answer).map_err(|problem| problem.message))
            .interact()
            .map_err(cancelled)?;
        answers.set(question, &answer)?;
    }
    cliclack::outro("You can edit the files at any time.").map_err(cancelled)?;
    Ok(answers)
}
