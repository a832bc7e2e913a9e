use std::process::ExitCode;

use super::Outcome;
use super::client::Client;
use super::output::{Output, indented};
use crate::actors::health::Snapshot;
use crate::http::Details;
use crate::settings::Home;

pub async fn run(home: &Home, output: Output) -> Outcome {
    let details = output.show(&Client::connect(home)?.get("/health/details").await?, describe)?;
    Ok(if details.ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn describe(Details { version, mode, actors, .. }: &Details) -> String {
    let width = actors.iter().map(|actor| actor.name.len() + 2).fold(12, usize::max);
    let mut lines = vec![
        format!("codex-bridge {version}, {mode} mode\n"),
        format!("{:<width$}{:<10}{:>6}{:>10}", "ACTOR", "STATE", "QUEUE", "RESTARTS"),
    ];
    for Snapshot { name, state, queue_depth, restarts, last_error, fix, .. } in actors {
        lines.push(format!("{name:<width$}{state:<10}{queue_depth:>6}{restarts:>10}"));
        if let (Some(error), Some(fix)) = (last_error, fix) {
            lines.push(indented(&format!("{error}\n{fix}")));
        }
    }
    lines.join("\n")
}
