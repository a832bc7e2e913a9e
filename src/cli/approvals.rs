use std::process::ExitCode;

use serde_json::json;

use super::Outcome;
use super::client::{Client, identifier};
use super::output::{Output, indented};
use crate::model::approval::{Approval, Decision};
use crate::render::notices;
use crate::settings::Home;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the requests that wait (the default)
    List,
    /// Allow one request
    Approve {
        #[arg(value_parser = identifier)]
        code: String,
    },
    /// Refuse one request; the turn goes on
    Deny {
        #[arg(value_parser = identifier)]
        code: String,
    },
}

impl Args {
    pub async fn run(self, home: &Home, output: Output) -> Outcome {
        let client = Client::connect(home)?;
        let (path, decision) = match self.action.unwrap_or(Action::List) {
            Action::Approve { code } => (format!("/approvals/{code}/approve"), Decision::Approve),
            Action::Deny { code } => (format!("/approvals/{code}/deny"), Decision::Deny),
            Action::List => {
                let texts = ["No request is waiting.", "Answer with: codex-bridge approvals approve|deny CODE"];
                output.list((&client.get("/approvals").await?, "approvals"), describe, texts)?;
                return Ok(ExitCode::SUCCESS);
            }
        };
        output.show(&client.post(&path, &json!({})).await?, |approval: &Approval| {
            notices::decided(&approval.code, decision)
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

pub fn describe(Approval { code, request, .. }: &Approval) -> String {
    let mut lines = vec![format!("{code}  Codex asks to {}:", notices::wish(request.kind)), indented(&request.subject)];
    lines
        .extend(notices::circumstances(request).map(|(label, value)| format!("{label}: {}", value.replace('\n', " "))));
    lines.join("\n")
}
