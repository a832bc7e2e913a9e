use std::process::ExitCode;

use serde_json::json;

use super::Outcome;
use super::client::{Client, identifier};
use super::input::Text;
use super::output::{Output, indented, local_time};
use crate::actors::store::Confirmation;
use crate::model::reply::{Reply, ReplyState};
use crate::settings::Home;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the replies that are pending, failed or uncertain (the default)
    List,
    /// Deliver a reply; doing so twice sends it once
    Send {
        /// A reply's number, or "latest"
        #[arg(default_value = "latest", value_parser = identifier)]
        id: String,
    },
    /// Replace a reply's text with new Markdown
    Edit {
        /// A reply's number
        id: i64,
        #[command(flatten)]
        text: Text,
    },
    /// Drop a reply unsent
    Discard {
        /// A reply's number
        id: i64,
    },
}

impl Args {
    pub async fn run(self, home: &Home, output: Output) -> Outcome {
        let client = Client::connect(home)?;
        match self.action.unwrap_or(Action::List) {
            Action::List => {
                let texts = ["No reply is waiting.", "Next: codex-bridge pending send|edit|discard NUMBER"];
                output.list((&client.get("/pending").await?, "pending"), describe, texts)?;
            }
            Action::Send { id } => {
                let (path, body) = (format!("/pending/{id}/send"), json!({ "confirm": true }));
                let value = output.waiting("Sending", client.post(&path, &body)).await?;
                if output.show(&value, describe_send)?.reply.state.waits_for_operator() {
                    return Ok(ExitCode::FAILURE);
                }
            }
            Action::Edit { id, text } => {
                let body = json!({ "text": text.read()? });
                output.show(&client.post(&format!("/pending/{id}/edit"), &body).await?, describe)?;
            }
            Action::Discard { id } => {
                let value = client.post(&format!("/pending/{id}/discard"), &json!({})).await?;
                output.show(&value, |reply: &Reply| format!("Discarded reply {}.", reply.id))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn describe(reply: &Reply) -> String {
    let Reply { id, state, conversation, created_at, error, .. } = reply;
    let error = error.as_ref().map(|error| format!("\n{error}")).unwrap_or_default();
    format!(
        "{id}  {state}  to {}  {}{error}\n{}",
        conversation.transport,
        local_time(*created_at),
        indented(&reply.as_text())
    )
}

fn describe_send(Confirmation { already_confirmed, reply }: &Confirmation) -> String {
    let (id, error) = (reply.id, reply.error.as_deref().unwrap_or_default());
    let again = format!("`codex-bridge pending send {id}` tries again");
    match reply.state {
        ReplyState::Sent if *already_confirmed => format!("Reply {id} had already been sent, and was not sent again."),
        ReplyState::Sent => format!("Sent reply {id}."),
        ReplyState::Failed => format!("Reply {id} was refused. {error}\n{again}."),
        ReplyState::Unknown => {
            format!("Reply {id} may or may not have arrived. {error}\n{again}, marked as a possible repeat.")
        }
        _ => format!("Reply {id} is confirmed, and goes out as soon as it can. {error}"),
    }
}
