use std::io::{IsTerminal, Write};
use std::process::ExitCode;
use std::time::Duration;

use clap::builder::styling::{AnsiColor, Style};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::Outcome;
use super::client::Client;
use super::output::{Exit, Output, decode, indented, print_json};
use super::process::Signals;
use crate::actors::health::{Snapshot, State};
use crate::http::{Details, problem_body};
use crate::model::problem::Problem;
use crate::render::reveal_hidden;
use crate::settings::Home;

const REFRESH: Duration = Duration::from_secs(1);
/// The service gives each actor two seconds, so only a frozen process takes this long.
const DEADLINE: Duration = Duration::from_secs(10);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[J";

#[derive(clap::Args)]
pub struct Args {
    /// Refresh every second until interrupted, also while the service is down; with --json, a line each time
    #[arg(long, short)]
    watch: bool,
}

impl Args {
    pub async fn run(self, home: &Home, output: Output) -> Outcome {
        if self.watch {
            tokio::select! {
                () = Signals::new()?.stop_asked() => {}
                () = watch(home, output) => {}
            }
            return Ok(ExitCode::SUCCESS);
        }
        let value = output.waiting("Asking the service", fetch(home)).await?;
        let details: Details = decode(&value)?;
        if output.json {
            print_json(&value);
        } else {
            let _ = writeln!(std::io::stdout(), "{}", table(&details, wants_colour()));
        }
        Ok(if details.ok { ExitCode::SUCCESS } else { Exit::Unhealthy.into() })
    }
}

async fn fetch(home: &Home) -> Result<Value, Problem> {
    Client::connect(home)?.health(DEADLINE).await
}

/// Ends when nobody reads any more.
async fn watch(home: &Home, output: Output) {
    let (is_screen, colour) = (std::io::stdout().is_terminal(), wants_colour());
    loop {
        let fetched = fetch(home).await;
        let frame = if output.json {
            fetched.unwrap_or_else(|problem| problem_body(&problem)).to_string()
        } else {
            let text = match fetched.and_then(|value| decode(&value)) {
                Ok(details) => table(&details, colour),
                Err(Problem { message, fix, .. }) => reveal_hidden(&format!("{message}\n{fix}")).to_string(),
            };
            format!("{}{text}\n", if is_screen { CLEAR_SCREEN } else { "" })
        };
        if writeln!(std::io::stdout(), "{frame}").is_err() {
            return;
        }
        tokio::time::sleep(REFRESH).await;
    }
}

fn wants_colour() -> bool {
    anstream::AutoStream::choice(&std::io::stdout()) != anstream::ColorChoice::Never
}

fn table(Details { version, mode, actors, .. }: &Details, colour: bool) -> String {
    let paint = |style: Style| if colour { style } else { Style::new() };
    let verdict = match actors.iter().filter(|actor| !actor.healthy).count() {
        0 => "healthy".to_owned(),
        ailing => format!("{ailing} of {} actors not healthy", actors.len()),
    };
    let width = actors.iter().map(|actor| actor.name.len() + 2).fold(12, usize::max);
    let bold = paint(Style::new().bold());
    let mut lines = vec![
        format!("codex-bridge {version}, {mode} mode: {verdict}\n"),
        format!(
            "{bold}{:<width$}{:<10}{:>9}{:>7}{:>10}{:>10}{bold:#}",
            "ACTOR", "STATE", "BUSY FOR", "QUEUE", "LATENCY", "RESTARTS"
        ),
    ];
    for Snapshot { name, state, busy_since, queue_depth, latency_ms, restarts, last_error, fix, .. } in actors {
        let tint = paint(tint_of(*state).on_default());
        let busy = busy_since.map_or_else(|| "-".to_owned(), time_since);
        let latency = latency_ms.map_or_else(|| "-".to_owned(), latency);
        lines.push(format!(
            "{name:<width$}{tint}{state:<10}{tint:#}{busy:>9}{queue_depth:>7}{latency:>10}{restarts:>10}"
        ));
        match (last_error, fix) {
            (Some(error), Some(fix)) => lines.push(indented(&reveal_hidden(&format!("{error}\n{fix}")))),
            (Some(error), None) => lines.push(indented(&reveal_hidden(&format!("Earlier: {error}")))),
            _ => {}
        }
    }
    lines.join("\n")
}

fn tint_of(state: State) -> AnsiColor {
    match state {
        State::Idle => AnsiColor::Green,
        State::Busy => AnsiColor::Cyan,
        State::Starting => AnsiColor::Yellow,
        State::Failing | State::Stuck => AnsiColor::Red,
    }
}

fn time_since(time: Timestamp) -> String {
    format!("{:#}", SignedDuration::from_secs(Timestamp::now().duration_since(time).as_secs().max(0)))
}

fn latency(milliseconds: f64) -> String {
    if milliseconds < 1000.0 { format!("{milliseconds:.1} ms") } else { format!("{:.1} s", milliseconds / 1000.0) }
}
