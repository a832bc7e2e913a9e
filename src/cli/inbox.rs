use std::process::ExitCode;

use serde_json::json;

use super::Outcome;
use super::client::{Client, identifier};
use super::output::{Output, decode, indented, local_time};
use crate::actors::store::MessageRecord;
use crate::model::message::Content;
use crate::settings::Home;

const ATTENTION: &str = "/transport-inbox/attention";
const SHORT_KEY: usize = 12;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the messages that need attention (the default)
    List,
    /// Run a message again
    Retry(Key),
    /// Drop a message without running it
    Dismiss(Key),
}

#[derive(clap::Args)]
struct Key {
    /// The message's key, or the start of it
    #[arg(value_parser = identifier)]
    key: String,
}

impl Args {
    pub async fn run(self, home: &Home, output: Output) -> Outcome {
        let client = Client::connect(home)?;
        let listing = client.get(ATTENTION).await?;
        let (start, verb) = match self.action.unwrap_or(Action::List) {
            Action::Retry(Key { key }) => (key, "retry"),
            Action::Dismiss(Key { key }) => (key, "dismiss"),
            Action::List => {
                let texts = ["No message needs attention.", "Next: codex-bridge inbox retry|dismiss KEY"];
                output.list((&listing, "attention"), describe, texts)?;
                return Ok(ExitCode::SUCCESS);
            }
        };
        let mut matching: Vec<MessageRecord> = decode(&listing["attention"])?;
        matching.retain(|message| message.key.0.starts_with(&start));
        let key = if let [only] = &matching[..] { &only.key.0 } else { &start };
        let value = client.post(&format!("/transport-inbox/{key}/{verb}"), &json!({ "confirm": true })).await?;
        output.show(&value, |message: &MessageRecord| match verb {
            "retry" if message.conversation.is_caller() => {
                format!("Queued again; `codex-bridge api /ask/{key}` gives the answer.")
            }
            "retry" => "Queued again; the answer goes to its chat.".to_owned(),
            _ => "Dismissed.".to_owned(),
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

fn describe(MessageRecord { key, conversation, content, problem, sent_at, .. }: &MessageRecord) -> String {
    format!(
        "{}  from {}  {}\n{}\n{}",
        key.0.get(..SHORT_KEY).unwrap_or(&key.0),
        conversation.transport,
        local_time(*sent_at),
        problem.as_ref().map(ToString::to_string).unwrap_or_default(),
        indented(content.as_ref().map_or("", Content::summary)),
    )
}
