//! The terminal: results for people or as JSON, and text from standard input.

use std::io::{IsTerminal, Read, Write};
use std::process::ExitCode;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::http::problem_body;
use crate::model::problem::Problem;
use crate::render::reveal_hidden;

const MAX_INPUT_BYTES: u64 = 8 << 20;
/// A shorter wait shows no spinner, which would only flicker.
const NOTICEABLE: Duration = Duration::from_millis(200);

pub const EXIT_CODES: &str = "Exit codes: 0 done, 1 failed, 2 wrong usage, 3 the service is not running, \
                              4 it runs but is not healthy.";

#[derive(Clone, Copy)]
pub enum Exit {
    NotRunning = 3,
    Unhealthy = 4,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

/// Text from the model must not drive the terminal. A closed pipe, as after `| head`, is no error.
pub fn print(text: &str) {
    let _ = writeln!(std::io::stdout(), "{}", reveal_hidden(text));
}

pub fn note(text: &str) {
    let _ = writeln!(std::io::stderr(), "{}", reveal_hidden(text));
}

pub fn print_json(value: &Value) {
    let _ = writeln!(std::io::stdout(), "{value:#}");
}

pub fn decode<T: DeserializeOwned>(value: &Value) -> Result<T, Problem> {
    T::deserialize(value).map_err(|error| {
        let message = format!("The service's answer cannot be read: {error}.");
        Problem::new(
            "version_mismatch",
            message,
            "Restart the service, so that it is the same version as this command.",
        )
    })
}

impl Output {
    /// Prints `value` as it is with `--json`, and otherwise as `describe` words it.
    pub fn show<T: DeserializeOwned>(self, value: &Value, describe: impl FnOnce(&T) -> String) -> Result<T, Problem> {
        let decoded = decode(value)?;
        if self.json {
            print_json(value)
        } else {
            print(&describe(&decoded))
        }
        Ok(decoded)
    }

    /// Shows the list under `field`, with `hint` below it, or `if_empty`.
    pub fn list<T: DeserializeOwned>(
        self,
        (value, field): (&Value, &str),
        describe: impl Fn(&T) -> String,
        [if_empty, hint]: [&str; 2],
    ) -> Result<(), Problem> {
        let items: Vec<String> = decode::<Vec<T>>(&value[field])?.iter().map(describe).collect();
        let text = if items.is_empty() { if_empty.to_owned() } else { format!("{}\n\n{hint}", items.join("\n\n")) };
        self.show::<Value>(value, |_| text).map(drop)
    }

    /// Shows a spinner while `work` lasts, if a person is watching.
    pub async fn waiting<T>(self, what: &str, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        if self.json || !std::io::stderr().is_terminal() {
            return work.await;
        }
        if let Ok(value) = tokio::time::timeout(NOTICEABLE, &mut work).await {
            return value;
        }
        let spinner = cliclack::spinner();
        spinner.start(what);
        let value = work.await;
        spinner.clear();
        value
    }

    pub fn failure(self, problem: &Problem) -> ExitCode {
        if self.json {
            print_json(&problem_body(problem));
        } else {
            note(&format!("error: {}\n{}", problem.message, problem.fix));
        }
        if problem.code == "not_running" { Exit::NotRunning.into() } else { ExitCode::FAILURE }
    }
}

pub fn indented(text: &str) -> String {
    text.lines().map(|line| format!("    {line}").trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

pub fn local_time(time: jiff::Timestamp) -> String {
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
}

/// The words as one text or, given none or `-`, standard input.
pub fn words_or_input(words: &[String]) -> Result<String, Problem> {
    if !words.is_empty() && words != ["-"] {
        return Ok(words.join(" "));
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
