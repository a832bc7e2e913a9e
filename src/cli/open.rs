use std::process::ExitCode;

use serde_json::json;

use super::client::Client;
use super::output::Output;
use super::process::{child, detach};
use super::{Outcome, desktop};
use crate::settings::Home;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    /// Only print the console's sign-in link
    #[arg(long)]
    print: bool,
    #[command(subcommand)]
    target: Option<Target>,
}

#[derive(clap::Subcommand)]
enum Target {
    /// Start the Codex desktop app with its debug port on loopback
    App {
        /// Further flags for the app, after `--`
        #[arg(last = true)]
        flags: Vec<String>,
    },
}

impl Args {
    pub async fn run(self, home: &Home, output: Output) -> Outcome {
        let Some(Target::App { flags }) = self.target else { return console(home, output, self.print).await };
        let settings = desktop::settings(home)?;
        let has_started = output.waiting("Starting the desktop app", desktop::start(&settings, &flags)).await?;
        let (port, state) = (settings.debug_port, if has_started { "has started with" } else { "already has" });
        let text = format!("The app {state} its debug port at {port}. `codex-bridge probe` checks the task.");
        output.say(&json!({ "ok": true, "started": has_started, "port": port }), &text);
        Ok(ExitCode::SUCCESS)
    }
}

async fn console(home: &Home, output: Output, only_prints: bool) -> Outcome {
    let link = Client::connect(home)?.post("/console/link", &json!({})).await?;
    let url = link["url"].as_str().unwrap_or_default();
    if only_prints {
        output.say(&link, url);
        return Ok(ExitCode::SUCCESS);
    }
    let has_display = ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| std::env::var_os(name).is_some());
    // Without a display, xdg-open would spend the link on a text browser.
    let opener = if cfg!(target_os = "macos") { Some("open") } else { has_display.then_some("xdg-open") };
    let verb = if opener.is_some_and(|opener| detach(child(opener).arg(url)).is_ok()) { "Opening" } else { "Open" };
    output.say(&link, &format!("{verb} the console with this link. It works once, within 15 minutes:\n\n  {url}"));
    Ok(ExitCode::SUCCESS)
}
