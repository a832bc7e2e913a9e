//! An answer to each of set-up's questions, for scripts.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser};

use crate::actors::transports::guides::GUIDES;
use crate::model::problem::Problem;
use crate::model::reply::Mode;
use crate::settings::private::{self, Flaw};

pub const GUIDED_ONLY: [&str; 9] =
    ["transport", "backend", "task", "folder", "answers", "pair_again", "test", "mode", "service"];
const MAX_SECRET_BYTES: u64 = 16 << 10;

#[derive(clap::Args)]
#[command(next_help_heading = "Answers")]
pub struct Flags {
    /// Use the Codex CLI (server) or a task in the desktop app
    #[arg(long, ignore_case = true, value_parser = word_of(["server", "app"]))]
    pub backend: Option<String>,
    /// The desktop task: its pinned title, its id or its link
    #[arg(long, conflicts_with = "folder")]
    pub task: Option<String>,
    /// Where Codex works
    #[arg(long, value_name = "DIR")]
    pub folder: Option<String>,
    /// Write the authority files from a JSON file of answers
    #[arg(long, value_name = "FILE")]
    pub answers: Option<PathBuf>,
    /// The chat to connect
    #[arg(long, ignore_case = true, value_parser = word_of(GUIDES.iter().map(|guide| guide.name).chain(["none"])))]
    pub transport: Option<String>,
    /// Any setting but a secret, such as slack.channel_id=C0123
    #[arg(long, value_name = "SECTION.KEY=VALUE")]
    set: Vec<String>,
    /// A credential from a file, such as telegram.bot_token=/dev/stdin
    #[arg(long, value_name = "SECTION.KEY=FILE")]
    secret: Vec<String>,
    /// The https address under which a proxy publishes /webhook/
    #[arg(long, value_name = "URL")]
    pub public_url: Option<String>,
    /// Bind whoever sends the pairing code, without asking
    #[arg(long)]
    pub accept_sender: bool,
    /// Pair although an owner is bound
    #[arg(long)]
    pub pair_again: bool,
    /// How long the code, and then the test, wait for your message
    #[arg(long, value_name = "SECONDS", default_value = "600",
          value_parser = clap::value_parser!(u64).range(1..=3600).map(Duration::from_secs))]
    pub wait: Duration,
    /// Send the test's reply without asking, or skip the test
    #[arg(long, value_enum, ignore_case = true)]
    pub test: Option<Test>,
    /// The mode after the test; full needs a test that passed
    #[arg(long, ignore_case = true, value_parser = word_of(["review", "full"]).try_map(|word| word.parse::<Mode>()))]
    pub mode: Option<Mode>,
    /// Whether to install the background service
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    pub service: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Test {
    Send,
    Skip,
}

#[derive(Clone)]
pub struct Setting {
    pub section: String,
    pub key: String,
    pub value: String,
}

fn word_of(words: impl IntoIterator<Item = &'static str>) -> impl TypedValueParser<Value = String> {
    PossibleValuesParser::new(words).map(|word| word.to_lowercase())
}

pub fn is_secret(key: &str) -> bool {
    ["token", "secret", "password", "api_key"].iter().any(|ending| key.ends_with(ending))
}

/// clap would quote the argument in its error, and so it is not given this to do.
fn setting(flag: &str, argument: &str) -> Result<Setting, Problem> {
    let parts = argument.split_once('=').and_then(|(name, value)| Some((name.split_once('.')?, value)));
    let ((section, key), value) = parts.ok_or_else(|| {
        Problem::new("invalid_request", format!("{flag} takes SECTION.KEY=…"), "docs/settings.md lists the keys.")
    })?;
    Ok(Setting {
        section: section.trim().to_lowercase(),
        key: key.trim().to_lowercase(),
        value: value.trim().to_owned(),
    })
}

/// A fault in a setting that a flag gave is not to be looked for in `config.toml`.
pub fn explain(given: &[Setting], problem: Problem) -> Problem {
    let mut names = given.iter().flat_map(|it| [format!("{}.{} ", it.section, it.key), format!("[{}] ", it.section)]);
    match names.any(|name| problem.message.starts_with(&name)) {
        true => Problem { fix: "Correct it in --set or --secret.".to_owned(), ..problem },
        false => problem,
    }
}

impl Flags {
    pub fn settings(&self) -> Result<Vec<Setting>, Problem> {
        let mut settings = self.set.iter().map(|it| setting("--set", it)).collect::<Result<Vec<_>, _>>()?;
        if let Some(Setting { section, key, .. }) = settings.iter().find(|setting| is_secret(&setting.key)) {
            let message = format!("{section}.{key} is a secret, and other users can read a command line.");
            return Err(Problem::new("invalid_request", message, format!("Pass --secret {section}.{key}=FILE.")));
        }
        for argument in &self.secret {
            let Setting { section, key, value: path } = setting("--secret", argument)?;
            let file = File::open(crate::settings::expand_tilde(Path::new(&path))).map_err(Flaw::from);
            // The path is not shown, since it may be the secret itself.
            let text = file.and_then(|file| private::text_of(file, MAX_SECRET_BYTES)).map_err(|flaw| {
                let message = format!("The file for {section}.{key} {flaw}.");
                Problem::new("invalid_request", message, "--secret takes the path of a file that holds the secret.")
            })?;
            settings.push(Setting { section, key, value: text.trim().to_owned() });
        }
        Ok(settings)
    }
}
