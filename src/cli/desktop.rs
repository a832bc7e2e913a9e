//! Finding and starting the Codex desktop app.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::process::{child, detach};
use crate::codex::app;
use crate::model::problem::Problem;
use crate::settings::codex::app::AppSettings;
use crate::settings::{Home, Settings};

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

pub fn settings(home: &Home) -> Result<AppSettings, Problem> {
    Settings::load(home)?.codex.app.ok_or_else(|| {
        let fix = "Set `backend = \"app\"` under `[codex]`, with `task_title` or `task_id`.";
        Problem::new("invalid_settings", "The bridge is not set up for the desktop app.", fix)
    })
}

/// Looks only for its files.
pub fn is_installed(path: Option<&Path>) -> bool {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    match path {
        Some(path) => path.exists(),
        None if cfg!(target_os = "macos") => BUNDLES.iter().any(|bundle| Path::new(bundle).exists()),
        None => std::env::split_paths(&folders).any(|folder| folder.join(LINUX_PROGRAM).is_file()),
    }
}

fn launcher(path: Option<&Path>, is_mac: bool) -> Command {
    let mut open = child("open");
    match path {
        Some(bundle) if is_mac && bundle.extension().is_some_and(|it| it == "app") => open.arg("-a").arg(bundle),
        None if is_mac => open.args(["-b", BUNDLE_ID]),
        program => return child(program.unwrap_or(Path::new(LINUX_PROGRAM))),
    };
    open.arg("--args");
    open
}

/// False if its port was open already. A running app is never quit: it may be in the middle of the owner's work.
pub async fn start(settings: &AppSettings, flags: &[String]) -> Result<bool, Problem> {
    if app::version(settings).await.is_ok() {
        return Ok(false);
    }
    let mut command = launcher(settings.path.as_deref(), cfg!(target_os = "macos"));
    command.arg(format!("--remote-debugging-port={}", settings.debug_port));
    command.arg("--remote-debugging-address=127.0.0.1").args(STAY_AWAKE).args(flags);
    let missing =
        |why: String| Problem::new("app_missing", format!("The Codex app cannot be started: {why}."), SET_PATH);
    let mut app = detach(&mut command).map_err(|error| missing(error.to_string()))?;

    let deadline = Instant::now() + START_DEADLINE;
    while let Err(problem) = app::version(settings).await {
        if let Ok(Some(status)) = app.try_wait()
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
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mac_opens_a_bundle_and_anything_else_is_run_directly() {
        let line = |path: Option<&str>, is_mac| {
            let command = launcher(path.map(Path::new), is_mac);
            let words: Vec<_> = [command.get_program()].into_iter().chain(command.get_args()).collect();
            words.join(std::ffi::OsStr::new(" "))
        };
        assert_eq!(line(None, true), "open -b com.openai.codex --args");
        assert_eq!(line(Some("/Applications/ChatGPT.app"), true), "open -a /Applications/ChatGPT.app --args");
        assert_eq!(line(Some("/opt/codex"), true), "/opt/codex");
        assert_eq!(line(None, false), "chatgpt");
    }
}
