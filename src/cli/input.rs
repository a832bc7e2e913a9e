//! What the user gives a command: words, standard input, and files.

use std::fs::File;
use std::io::{IsTerminal, Read};
use std::path::Path;

use super::output::note;
use crate::model::problem::Problem;
use crate::settings::private::{self, Flaw};

const MAX_INPUT_BYTES: u64 = 8 << 20;
const MAX_FILE_BYTES: u64 = 1 << 20;

// In two arguments, since clap would take a later `--json` for part of a list that allows hyphens.
#[derive(clap::Args)]
pub struct Text {
    /// Without it, or with -, standard input is read
    #[arg(value_name = "TEXT", allow_hyphen_values = true, value_parser = no_option)]
    first: Option<String>,
    #[arg(hide = true, allow_negative_numbers = true)]
    rest: Vec<String>,
}

/// Lets a text begin with a hyphen, as a list does, and still catches a mistyped option.
fn no_option(text: &str) -> Result<String, &'static str> {
    let name = text.trim_start_matches('-');
    let is_option = name != text && name.starts_with(char::is_alphabetic) && !name.contains(char::is_whitespace);
    // clap does not tell a parser whether `--` came first.
    if is_option && !std::env::args_os().take_while(|word| word != text).any(|word| word == "--") {
        return Err("there is no such option; to send it as text, put `--` before it");
    }
    Ok(text.to_owned())
}

impl Text {
    pub fn read(self) -> Result<String, Problem> {
        or_standard_input(self.first.map(|first| [vec![first], self.rest].concat().join(" ")))
    }
}

/// `text` or, given none or `-`, standard input.
pub fn or_standard_input(text: Option<String>) -> Result<String, Problem> {
    if let Some(text) = text.filter(|text| text != "-") {
        return Ok(text);
    }
    if std::io::stdin().is_terminal() {
        note("Type the text, and end it with Ctrl-D.");
    }
    let mut text = String::new();
    let invalid = |why: String| {
        Problem::new("invalid_request", format!("Standard input cannot be used: {why}."), "Send less, as UTF-8 text.")
    };
    let read = std::io::stdin()
        .take(MAX_INPUT_BYTES + 1)
        .read_to_string(&mut text)
        .map_err(|error| invalid(error.to_string()))?;
    if read as u64 > MAX_INPUT_BYTES {
        return Err(invalid(format!("it is over {} MiB", MAX_INPUT_BYTES >> 20)));
    }
    Ok(text.trim_start_matches('\u{feff}').trim_end().to_owned())
}

/// A file that the user named, which need not be private. `if_missing` is the fix for that case.
pub fn read_file(path: &Path, if_missing: &str) -> Result<String, Problem> {
    let text = File::open(path).map_err(Flaw::from).and_then(|file| private::text_of(file, MAX_FILE_BYTES));
    text.map_err(|flaw| match flaw {
        Flaw::Missing => Problem { fix: if_missing.to_owned(), ..flaw.problem(path) },
        _ => flaw.problem(path),
    })
}

pub fn not_a_terminal(flag: &str) -> Problem {
    Problem::new("not_a_terminal", "There is no terminal in which to ask the questions.", format!("Pass {flag}."))
}
