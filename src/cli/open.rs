use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::Outcome;
use super::client::Client;
use super::output::Output;
use super::probe::app_settings;
use crate::codex::app;
use crate::model::problem::Problem;
use crate::settings::Home;
use crate::settings::codex::app::AppSettings;

/// The app's name has changed, and its bundle id has not.
const BUNDLE_ID: &str = "com.openai.codex";
const BUNDLES: [&str; 2] = ["/Applications/ChatGPT.app", "/Applications/Codex.app"];
const LINUX_PROGRAM: &str = "chatgpt";
const START_DEADLINE: Duration = Duration::from_secs(30);
const START_RETRY: Duration = Duration::from_millis(200);
/// Chromium otherwise slows a window that is out of sight, which is when the bridge needs it.
const STAY_AWAKE: [&str; 3] = [
    "--disable-background-timer-throttling",
    "--disable-renderer-backgrounding",
    "--disable-backgrounding-occluded-windows",
];
const SET_PATH: &str = "Install it, or set `codex.app_path`.";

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
        let settings = app_settings(home)?;
        let was_running = app::version(&settings).await.is_ok();
        if !was_running {
            output.waiting("Starting the desktop app", start(&settings, &flags)).await?;
        }
        let port = settings.debug_port;
        output.show(&json!({ "ok": true, "started": !was_running, "port": port }), |_: &Value| {
            let state = if was_running { "already has" } else { "has started with" };
            format!("The app {state} its debug port at {port}. `codex-bridge probe` checks the task.")
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

async fn console(home: &Home, output: Output, only_prints: bool) -> Outcome {
    let link = Client::connect(home)?.post("/console/link", &json!({})).await?;
    let url = link["url"].as_str().unwrap_or_default();
    let has_display = ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| std::env::var_os(name).is_some());
    // Without a display, xdg-open would spend the link on a text browser.
    let opener = if cfg!(target_os = "macos") { Some("open") } else { has_display.then_some("xdg-open") };
    let is_opening = opener.filter(|_| !only_prints).is_some_and(|opener| {
        let mut command = Command::new(opener);
        command.arg(url);
        detach(command).is_ok()
    });
    output.show(&link, |_: &Value| {
        let verb = if is_opening { "Opening" } else { "Open" };
        format!("{verb} the console with this link. It works once, within 15 minutes:\n\n  {url}")
    })?;
    Ok(ExitCode::SUCCESS)
}

fn detach(mut command: Command) -> std::io::Result<Child> {
    // These can hold secrets, and Codex's commands would inherit them.
    for (name, _) in std::env::vars_os() {
        if name.to_string_lossy().to_uppercase().starts_with("CODEX_BRIDGE") {
            command.env_remove(name);
        }
    }
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn()
}

/// Looks only for its files.
pub fn is_app_installed(path: Option<&Path>) -> bool {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    match path {
        Some(path) => path.exists(),
        None if cfg!(target_os = "macos") => BUNDLES.iter().any(|bundle| Path::new(bundle).exists()),
        None => std::env::split_paths(&folders).any(|folder| folder.join(LINUX_PROGRAM).is_file()),
    }
}

fn launcher(path: Option<&Path>, is_mac: bool) -> Command {
    let mut open = Command::new("open");
    match path {
        Some(bundle) if is_mac && bundle.extension().is_some_and(|it| it == "app") => open.arg("-a").arg(bundle),
        None if is_mac => open.args(["-b", BUNDLE_ID]),
        program => return Command::new(program.unwrap_or(Path::new(LINUX_PROGRAM))),
    };
    open.arg("--args");
    open
}

/// A running app is never quit: it may be in the middle of the owner's work.
pub async fn start(settings: &AppSettings, flags: &[String]) -> Result<(), Problem> {
    let mut command = launcher(settings.path.as_deref(), cfg!(target_os = "macos"));
    command.arg(format!("--remote-debugging-port={}", settings.debug_port));
    command.arg("--remote-debugging-address=127.0.0.1").args(STAY_AWAKE).args(flags);
    let missing =
        |why: String| Problem::new("app_missing", format!("The Codex app cannot be started: {why}."), SET_PATH);
    let mut child = detach(command).map_err(|error| missing(error.to_string()))?;

    let deadline = Instant::now() + START_DEADLINE;
    while let Err(problem) = app::version(settings).await {
        if let Ok(Some(status)) = child.try_wait()
            && !status.success()
        {
            return Err(missing(status.to_string()));
        }
        if Instant::now() >= deadline {
            let fix = "An app that is already running ignores the port: quit it, and run this again.";
            return Err(Problem { fix: fix.to_owned(), ..problem });
        }
        sleep(START_RETRY).await;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mac_opens_a_bundle_and_anything_else_is_run_directly() {
        let line = |path: Option<&str>, is_mac| format!("{:?}", launcher(path.map(Path::new), is_mac)).replace('"', "");
        assert_eq!(line(None, true), "open -b com.openai.codex --args");
        assert_eq!(line(Some("/Applications/ChatGPT.app"), true), "open -a /Applications/ChatGPT.app --args");
        assert_eq!(line(Some("/opt/codex"), true), "/opt/codex");
        assert_eq!(line(None, false), "chatgpt");
    }
}
