use std::process::ExitCode;

use super::Outcome;
use super::client::Client;
use super::output::{print, print_json, words_or_input};
use crate::model::problem::Problem;
use crate::settings::Home;

#[derive(clap::Args)]
pub struct Args {
    /// Such as /health/details
    path: String,
    /// The body, or - to read it from standard input
    #[arg(value_name = "JSON")]
    body: Option<String>,
}

impl Args {
    pub async fn run(self, home: &Home) -> Outcome {
        let parse = |body: String| {
            serde_json::from_str(&words_or_input(&[body])?).map_err(|error| {
                Problem::new(
                    "invalid_request",
                    format!("The body is not JSON: {error}."),
                    r#"Quote it, as in '{"confirm":true}'."#,
                )
            })
        };
        let body = self.body.map(parse).transpose()?;
        let (answer, succeeded) = Client::connect(home)?.exchange(&self.path, body.as_ref()).await?;
        match answer.as_str() {
            Some(text) => print(text.trim_end()),
            None => print_json(&answer),
        }
        Ok(if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
