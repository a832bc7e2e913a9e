use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use secrecy::ExposeSecret;
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::Outcome;
use super::output::Output;
use super::run::{Signals, cannot_start, gave_up, listen, start_logging};
use crate::actors::activity::Activity;
use crate::actors::health::Health;
use crate::http;
use crate::model::problem::Problem;
use crate::settings::{Home, Secrets, Settings};

const PORT_VARIABLE: &str = "CODEX_OBS_PORT";
const DEFAULT_PORT: u16 = 3004;

#[derive(clap::Args)]
pub struct Args {
    /// The folder in which Codex works, for the printed address
    #[arg(default_value = ".")]
    project: PathBuf,
}

fn wanted_port() -> Result<u16, Problem> {
    let chosen = std::env::var_os(PORT_VARIABLE).filter(|port| !port.is_empty());
    chosen.map_or(Ok(DEFAULT_PORT), |port| port.to_string_lossy().trim().parse()).map_err(|_| {
        let message = format!("{PORT_VARIABLE} is not a port number from 0 to 65535.");
        Problem::new("invalid_settings", message, format!("Correct it, or unset it for {DEFAULT_PORT}."))
    })
}

impl Args {
    pub async fn run(self, home: &Home, output: Output) -> Outcome {
        home.create()?;
        let token = home.view_token()?;
        // Codex can read the bridge's files, so a bridge that is set up here has secrets to mask.
        let secrets = if home.config().exists() {
            Settings::load(home)?.secrets_with([token.clone()].into_iter().chain(home.operator_token().ok()))
        } else {
            Secrets::new([token.clone()])
        };
        start_logging(secrets.clone());

        let (listener, port) = listen(wanted_port()?, PORT_VARIABLE)?;
        let (signals, fatal) = (Signals::new()?, Arc::new(Notify::new()));
        let activity = Activity::launch(&secrets, None, Health::new("activity", &secrets, &fatal));
        let server = http::serve_overlay(listener, activity, token.clone()).map_err(cannot_start)?;
        let server_handle = server.handle();
        actix::spawn(server);

        let project = std::path::absolute(&self.project).map_err(cannot_start)?;
        let url = http::widget_address(port, &project.to_string_lossy(), token.expose_secret());
        output.show(&json!({ "ok": true, "url": url }), |_: &Value| {
            format!(
                "In OBS, add a Browser source of 800 by 300 with this address:\n\n  {url}\n\n\
                 It stays the same from run to run. Keep it off the stream: it opens your transcripts."
            )
        })?;
        let outcome = tokio::select! {
            () = signals.stop_asked() => Ok(ExitCode::SUCCESS),
            () = fatal.notified() => Err(gave_up()),
        };
        server_handle.stop(false).await;
        outcome
    }
}
