use std::process::ExitCode;

use serde_json::json;

use super::Outcome;
use super::client::{Client, identifier};
use super::output::{Output, indented};
use crate::model::approval::Approval;
use crate::render::requests;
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
        /// The request's code
        #[arg(value_parser = identifier)]
        code: String,
        /// Also allow the like of it for the rest of the session
        #[arg(long)]
        session: bool,
    },
    /// Answer a question
    Answer {
        /// The request's code
        #[arg(value_parser = identifier)]
        code: String,
        /// The answer to the first thing that it asks
        #[arg(allow_hyphen_values = true)]
        answer: String,
        /// One for each further thing, after `--` if one begins with a hyphen
        #[arg(allow_negative_numbers = true)]
        more: Vec<String>,
    },
    /// Refuse one request or skip a question; the turn goes on
    Deny {
        /// The request's code
        #[arg(value_parser = identifier)]
        code: String,
    },
}

impl Args {
    pub async fn run(self, home: &Home, output: Output) -> Outcome {
        let client = Client::connect(home)?;
        let (code, verb, body) = match self.action.unwrap_or(Action::List) {
            Action::Approve { code, session: false } => (code, "approve", json!({})),
            Action::Approve { code, session: true } => (code, "approve-for-session", json!({})),
            Action::Answer { code, answer, more } => {
                (code, "answer", json!({ "text": ([vec![answer], more].concat()).join("\n") }))
            }
            Action::Deny { code } => (code, "deny", json!({})),
            Action::List => {
                let texts = ["No request is waiting.", "Answer with: codex-bridge approvals approve|deny|answer CODE"];
                output.list((&client.get("/approvals").await?, "approvals"), describe, texts)?;
                return Ok(ExitCode::SUCCESS);
            }
        };
        output.show(&client.post(&format!("/approvals/{code}/{verb}"), &body).await?, requests::closed)?;
        Ok(ExitCode::SUCCESS)
    }
}

pub fn describe(Approval { code, request, .. }: &Approval) -> String {
    let mut lines = vec![format!("{code}  {}:", requests::heading(request.kind)), indented(&request.subject)];
    lines.extend(request.fields.iter().map(|field| indented(&requests::field_lines(field).join("\n"))));
    lines.extend(
        requests::circumstances(request).map(|(label, value)| format!("{label}: {}", value.replace('\n', " "))),
    );
    lines.join("\n")
}
