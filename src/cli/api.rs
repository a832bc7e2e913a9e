use std::io::Write;

use actix_web::HttpMessage;
use futures_util::StreamExt;

use super::Outcome;
use super::client::{Client, body_of, no_answer};
use super::input::or_standard_input;
use super::output::{exit_code, print, print_json};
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
            serde_json::from_str(&or_standard_input(Some(body))?).map_err(|error| {
                Problem::new(
                    "invalid_request",
                    format!("The body is not JSON: {error}."),
                    r#"Quote it, as in '{"confirm":true}'."#,
                )
            })
        };
        let body = self.body.map(parse).transpose()?;
        let mut response = Client::connect(home)?.send(&self.path, body.as_ref()).await?;
        if response.content_type() == "text/event-stream" {
            while let Some(events) = response.next().await {
                if std::io::stdout().write_all(&events.map_err(no_answer)?).is_err() {
                    break;
                }
            }
        } else {
            let answer = body_of(&mut response).await?;
            answer.as_str().map_or_else(|| print_json(&answer), |text| print(text.trim_end()));
        }
        Ok(exit_code(response.status().is_success()))
    }
}
