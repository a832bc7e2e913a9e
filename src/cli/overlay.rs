use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use secrecy::ExposeSecret;
use serde_json::json;
use tokio::sync::Notify;

use super::output::{Output, note};
use super::process::{Signals, cannot_start, gave_up, listen};
use super::{Outcome, logging};
use crate::actors::activity::Activity;
use crate::actors::health::Health;
use crate::http;
use crate::model::problem::Problem;
use crate::settings::{Home, secrets_in};

pub const PORT_VARIABLE: &str = "CODEX_OBS_PORT";
const DEFAULT_PORT: u16 = 3004;

#[derive(clap::Args)]
pub struct Args {
    /// The folder in which Codex works, for the printed address
    #[arg(default_value = ".")]
    project: PathBuf,
}

pub fn wanted_port() -> Result<u16, Problem> {
    let chosen = std::env::var_os(PORT_VARIABLE).filter(|port| !port.is_empty());
    chosen.map_or(Ok(DEFAULT_PORT), |port| port.to_string_lossy().trim().parse()).map_err(|_| {
        let message = format!("{PORT_VARIABLE} is not a port number from 0 to 65535.");
        Problem::new("invalid_settings", message, format!("Correct it, or unset it for {DEFAULT_PORT}."))
    })
}

pub fn address(home: &Home, port: u16, project: &Path) -> Result<String, Problem> {
    let project = std::path::absolute(project).map_err(cannot_start)?;
    Ok(http::widget_address(port, &project.to_string_lossy(), home.view_token()?.expose_secret()))
}

pub fn instructions(address: &str) -> String {
    format!(
        "In OBS, add a Browser source of 800 by 300 with this address:\n\n  {address}\n\n\
         It stays the same from run to run. Keep it off the stream: it opens your transcripts."
    )
}

impl Args {
    pub async fn run(self, home: &Home, output: Output) -> Outcome {
        home.create()?;
        let token = home.view_token()?;
        let secrets = secrets_in(home);
        logging::start(secrets.clone());

        let (listener, port) = listen(wanted_port()?, PORT_VARIABLE)?;
        let (signals, fatal) = (Signals::new()?, Arc::new(Notify::new()));
        let activity = Activity::start_alone(&secrets, Health::new("activity", &secrets, &fatal));
        let server = http::serve_overlay(listener, activity, token).map_err(cannot_start)?;
        let server_handle = server.handle();
        actix::spawn(server);

        let url = address(home, port, &self.project)?;
        if !self.project.is_dir() {
            note(&format!("warning: {} is not a folder, so the panel may stay empty.", self.project.display()));
        }
        output.say(&json!({ "ok": true, "url": url }), &instructions(&url));
        let outcome = tokio::select! {
            () = signals.stop_asked() => Ok(ExitCode::SUCCESS),
            () = fatal.notified() => Err(gave_up()),
        };
        server_handle.stop(false).await;
        outcome
    }
}
