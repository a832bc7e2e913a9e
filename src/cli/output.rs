//! The terminal: results for people, or as JSON.

use std::io::{IsTerminal, Write};
use std::process::ExitCode;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::http::problem_body;
use crate::model::problem::Problem;
use crate::render::reveal_hidden;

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

pub fn exit_code(has_succeeded: bool) -> ExitCode {
    if has_succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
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
    /// Prints `value` with `--json`, and otherwise `text`.
    pub fn say(self, value: &Value, text: &str) {
        if self.json { print_json(value) } else { print(text) }
    }

    /// The same for an answer of the service, which `describe` words.
    pub fn show<T: DeserializeOwned>(self, value: &Value, describe: impl FnOnce(&T) -> String) -> Result<T, Problem> {
        let decoded = decode(value)?;
        self.say(value, &describe(&decoded));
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
        self.say(value, &text);
        Ok(())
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
