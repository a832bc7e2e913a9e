use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Outcome;
use super::input::or_standard_input;
use super::output::{Output, exit_code, print_json};
use crate::memory::{self, Finding};
use crate::model::problem::Problem;
use crate::settings::context::DEFAULT_FOREST;
use crate::settings::private::{Flaw, shell_word};
use crate::settings::{Home, Settings};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a new, private forest
    Init {
        /// Make it here instead of at `memory.root`, by default memory/ in the home
        #[arg(long, value_name = "DIR")]
        output: Option<PathBuf>,
    },
    /// Report broken parents, links and modes
    Check {
        /// Check this forest instead of the configured one
        #[arg(long, value_name = "DIR")]
        root: Option<PathBuf>,
    },
    /// Rank the routes for a message, as a helper: {"query":"…"} in, JSON out
    Route(Route),
}

#[derive(clap::Args)]
struct Route {
    /// Search this forest instead of the configured one
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// The message, instead of JSON on standard input
    #[arg(long, allow_hyphen_values = true)]
    query: Option<String>,
    /// The most routes to give
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u8).range(1..=100))]
    limit: u8,
    /// Keep the index in this folder instead of the home's state/
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// Name the forest's folder in the provenance
    #[arg(long)]
    show_root: bool,
}

impl Args {
    pub fn run(self, home: &Home, output: Output) -> Outcome {
        match self.action {
            Action::Init { output: chosen } => {
                let root = root(home, chosen)?;
                memory::init(&root)?;
                let text = format!(
                    "Made a forest in {}. {}\n\n`codex-bridge skills install` teaches Codex to use and tend it.",
                    root.display(),
                    how_to_route(home, &root)
                );
                output.say(&json!({ "ok": true, "root": root.to_string_lossy() }), &text);
            }
            Action::Check { root: chosen } => {
                let root = root(home, chosen)?;
                let (documents, findings) = memory::check(&root)?;
                let ok = findings.iter().all(|finding| finding.is_warning);
                let report = json!({ "ok": ok, "documents": documents, "findings": findings });
                output.say(&report, &describe(&root, ok, documents, &findings));
                return Ok(exit_code(ok));
            }
            Action::Route(route) => print_json(&route.answer(home)?),
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Route {
    fn answer(self, home: &Home) -> Result<Value, Problem> {
        let root = root(home, self.root)?;
        let query = self.query.map_or_else(query_from_input, Ok)?;
        let state = self.state.unwrap_or_else(|| home.state());
        let mut answer = memory::route(&root, &state, &query, self.limit.into())?;
        if self.show_root {
            answer["provenance"]["root"] = json!(root.to_string_lossy());
        }
        Ok(answer)
    }
}

fn query_from_input() -> Result<String, Problem> {
    #[derive(Deserialize)]
    struct Input {
        query: String,
    }
    let invalid = |message: String| {
        Problem::new("invalid_request", message, r#"Send {"query":"…"} on standard input, or pass --query."#)
    };
    if std::io::stdin().is_terminal() {
        return Err(invalid("There is no query.".to_owned()));
    }
    let input: Result<Input, _> = serde_json::from_str(&or_standard_input(None)?);
    input.map(|input| input.query).map_err(|error| invalid(format!("Standard input holds no query: {error}.")))
}

fn root(home: &Home, chosen: Option<PathBuf>) -> Result<PathBuf, Problem> {
    let root = match chosen {
        Some(root) => root,
        None if home.config().exists() => Settings::load(home)?.context.forest.unwrap_or(home.resolve(DEFAULT_FOREST)),
        None => home.resolve(DEFAULT_FOREST),
    };
    let absolute = std::path::absolute(&root).map_err(|error| Flaw::Io(error).problem(&root))?;
    // Without its trailing slash, a symlink is seen as one.
    Ok(absolute.components().collect())
}

/// A second `[memory]` would make the file invalid, so it is proposed only where there is none.
fn how_to_route(home: &Home, root: &Path) -> String {
    let setting = format!("root = {}", json!(root.to_string_lossy()));
    match Settings::load(home).ok().and_then(|settings| settings.context.forest) {
        Some(configured) if configured == root => "The settings route every message into it.".to_owned(),
        Some(_) => format!("To route every message into it, set this under [memory] in config.toml:\n\n{setting}"),
        None => format!("To route every message into it, put this in config.toml:\n\n[memory]\n{setting}"),
    }
}

fn describe(root: &Path, ok: bool, documents: usize, findings: &[Finding]) -> String {
    let line = |Finding { is_warning, path, message, .. }: &Finding| {
        format!("{}: {path} {message}.", if *is_warning { "warning" } else { "error" })
    };
    let mut lines: Vec<String> = findings.iter().map(line).collect();
    if findings.iter().any(|finding| finding.code == "mode") {
        lines.push(format!("To mend the modes, run `chmod -R u=rwX,go= {}`", shell_word(root)));
    }
    let verdict = if ok { "is sound" } else { "has errors" };
    lines.push(format!("The forest in {} {verdict}. Documents: {documents}.", root.display()));
    lines.join("\n")
}
