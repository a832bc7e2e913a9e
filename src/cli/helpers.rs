use std::process::ExitCode;

use serde_json::{Value, json};

use super::Outcome;
use super::output::{Output, note};
use crate::actors::helpers::{self, Gather};
use crate::model::message::OPERATOR;
use crate::model::problem::Problem;
use crate::settings::{Home, Settings};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Run one helper as a turn would, and print what would enter the prompt
    Test {
        /// Its id in the manifest, or `memory`
        id: String,
        /// The message to run it for
        #[arg(long, default_value = "", allow_hyphen_values = true)]
        query: String,
    },
}

impl Args {
    pub async fn run(self, home: &Home, output: Output) -> Outcome {
        let Action::Test { id, query } = self.action;
        let settings = Settings::load(home)?;
        let secrets = settings.secrets_with(home.tokens());
        let all = helpers::configured(home, &settings.context)?;
        let helper = all.iter().find(|helper| helper.id.eq_ignore_ascii_case(id.trim())).ok_or_else(|| {
            let fix = match all.iter().map(|helper| helper.id.as_str()).collect::<Vec<_>>() {
                ids if ids.is_empty() => "Add a `[helpers]` or `[memory]` section to config.toml.".to_owned(),
                ids => format!("The helpers are: {}.", ids.join(", ")),
            };
            Problem::new("not_found", format!("There is no helper named {id}."), fix)
        })?;
        let request = Gather { query, transport: OPERATOR.to_owned() };
        let report = tokio::select! {
            report = helper.consult(&request, &secrets) => report,
            // The helper is in a group of its own, which the terminal's Ctrl-C does not reach.
            _ = tokio::signal::ctrl_c() => return Ok(ExitCode::FAILURE),
        };
        if let Some(problem) = report.problem.as_ref().filter(|_| helper.required) {
            return Err(Problem::new(&problem.code, &problem.message, "It would hold the turn."));
        }
        let sections = report.section.sections(&secrets);
        let listed: Vec<Value> = sections.iter().map(|(name, text)| json!({ "name": name, "text": text })).collect();
        let result = json!({ "ok": report.problem.is_none(), "sections": listed, "problem": report.problem });
        output.say(&result, &sections.iter().map(|(_, text)| text.as_str()).collect::<Vec<_>>().join("\n\n"));
        let Some(problem) = report.problem else { return Ok(ExitCode::SUCCESS) };
        note(&format!("error: {}", problem.message));
        Ok(ExitCode::FAILURE)
    }
}
