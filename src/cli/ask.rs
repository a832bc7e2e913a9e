use std::process::ExitCode;

use serde_json::json;

use super::client::Client;
use super::input::Text;
use super::output::{Output, decode, note};
use super::{Outcome, approvals};
use crate::actors::inbox::Answer;
use crate::model::message::MessageState;
use crate::model::problem::Problem;
use crate::settings::Home;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    prompt: Text,
}

impl Args {
    pub async fn run(self, home: &Home, output: Output) -> Outcome {
        let client = Client::connect(home)?;
        // The key comes back at once, so that it can be named if anything goes wrong later.
        let mut value = client.post("/ask?wait_seconds=0", &json!({ "prompt": self.prompt.read()? })).await?;
        let mut shown: Vec<String> = Vec::new();
        loop {
            let Answer { key, state, reply, approvals: waiting, .. } = decode(&value)?;
            if state == MessageState::Completed {
                output.say(&value, &reply);
                return Ok(ExitCode::SUCCESS);
            }
            for approval in waiting.iter().filter(|approval| !shown.contains(&approval.code.0)) {
                let code = &approval.code;
                let how = if approval.request.fields.is_empty() {
                    format!("approve {code}")
                } else {
                    format!("answer {code} TEXT")
                };
                note(&format!(
                    "{}\nIn another terminal: codex-bridge approvals {how} (or deny)\n",
                    approvals::describe(approval)
                ));
            }
            shown = waiting.into_iter().map(|approval| approval.code.0).collect();
            let path = format!("/ask/{key}?known_approvals={}", shown.join(","));
            let what = if shown.is_empty() { "Codex is working" } else { "Waiting for your decision, then for Codex" };
            value = output.waiting(what, client.get(&path)).await.map_err(|problem| {
                let kept = match problem.code.as_str() {
                    "no_answer" => format!("The prompt is kept; `codex-bridge api /ask/{key}` shows how it ends."),
                    _ => "The prompt is kept in `codex-bridge inbox`.".to_owned(),
                };
                Problem { fix: format!("{}\n{kept}", problem.fix), ..problem }
            })?;
        }
    }
}
