//! The `codex app-server` child: a bare environment, its own process group, and a sure end.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::explain;
use crate::model::problem::Problem;
use crate::settings::{CodexSettings, Secrets};

const EXIT_GRACE: Duration = Duration::from_secs(1);
const MAX_LOG_LINE_BYTES: usize = 16 << 10;

/// Every command that Codex runs can read its environment, even in a read-only sandbox.
const PASSED_VARIABLES: &[&str] = &[
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "TERM",
    "TMPDIR",
    "TZ",
    "LANG",
    "LANGUAGE",
    "CODEX_HOME",
    "CODEX_SQLITE_HOME",
    "CODEX_CA_CERTIFICATE",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "no_proxy",
    // Codex may keep its sign-in in the desktop's keyring.
    "DBUS_SESSION_BUS_ADDRESS",
];
const PASSED_PREFIXES: &[&str] = &["LC_", "XDG_"];

/// What it takes to start Codex.
#[derive(Clone)]
pub struct Launch {
    pub bin: PathBuf,
    pub cwd: PathBuf,
    /// Variables to pass on besides the usual ones.
    pub pass_env: Vec<String>,
    pub secrets: Secrets,
}

impl Launch {
    pub fn new(settings: &CodexSettings, secrets: &Secrets) -> Self {
        let CodexSettings { bin, cwd, pass_env, .. } = settings.clone();
        Self { bin, cwd, pass_env, secrets: secrets.clone() }
    }
}

pub struct Process {
    child: Child,
    /// Taken once the group has been ended, since its number may then be reused.
    group: Option<Pid>,
    last_words: JoinHandle<String>,
}

impl Process {
    pub fn spawn(launch: &Launch) -> Result<(Self, ChildStdin, ChildStdout), Problem> {
        let mut child = Command::new(&launch.bin)
            .arg("app-server")
            .current_dir(&launch.cwd)
            .env_clear()
            .envs(environment(launch))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            // The npm launcher runs the real binary as a grandchild.
            .process_group(0)
            .spawn()
            .map_err(|error| explain::cannot_start(&launch.bin, &launch.cwd, &error))?;
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(stdin), Some(stdout), Some(stderr)) = pipes else { unreachable!("all three are piped") };
        let group = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        let last_words = actix::spawn(relay_log(stderr));
        Ok((Self { child, group, last_words }, stdin, stdout))
    }

    pub async fn exited(&mut self) {
        let _ = self.child.wait().await;
    }

    /// Waits a moment for the process to leave by itself, then ends it and says why it is gone.
    pub async fn end(mut self) -> Problem {
        let status = timeout(EXIT_GRACE, self.child.wait()).await.ok().and_then(Result::ok);
        self.kill_group();
        let last_words = timeout(EXIT_GRACE, &mut self.last_words).await.ok().and_then(Result::ok);
        explain::exited(status, &last_words.unwrap_or_default())
    }

    fn kill_group(&mut self) {
        if let Some(group) = self.group.take() {
            // An error means that the group is already empty.
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill_group();
    }
}

fn environment(Launch { pass_env, secrets, .. }: &Launch) -> Vec<(OsString, OsString)> {
    let is_passed = |name: &str| {
        PASSED_VARIABLES.contains(&name)
            || PASSED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || pass_env.iter().any(|passed| passed == name)
    };
    std::env::vars_os()
        .filter(|(name, value)| name.to_str().is_some_and(is_passed) && !secrets.appear_in(&value.to_string_lossy()))
        .map(|(name, value)| match std::path::absolute(&value) {
            // The child starts in another folder.
            Ok(path) if name == "CODEX_HOME" => (name, path.into()),
            _ => (name, value),
        })
        .collect()
}

/// Logs the child's standard error, and returns the last complaint in it.
async fn relay_log(stderr: ChildStderr) -> String {
    let mut reader = BufReader::new(stderr);
    let mut last_words = String::new();
    while let Ok(Some(line)) = read_line(&mut reader, MAX_LOG_LINE_BYTES).await {
        if let Line::Whole(bytes) = line {
            let text = String::from_utf8_lossy(&bytes);
            log::debug!("codex: {}", text.trim_end());
            // Coloured lines are routine logging; a fatal error is printed plainly.
            if !text.contains('\u{1b}') && !text.starts_with("WARNING") && !text.trim().is_empty() {
                last_words = text.trim().to_owned();
            }
        }
    }
    last_words
}

pub enum Line {
    Whole(Vec<u8>),
    /// It was read to its end and thrown away.
    TooLong,
}

/// `None` at the end of the stream.
pub async fn read_line(reader: &mut (impl AsyncBufRead + Unpin), max_bytes: usize) -> io::Result<Option<Line>> {
    let mut too_long = false;
    loop {
        // A buffer per line, so that one huge line does not stay in memory.
        let mut bytes = Vec::new();
        let read = (&mut *reader).take(max_bytes as u64).read_until(b'\n', &mut bytes).await?;
        if bytes.ends_with(b"\n") {
            return Ok(Some(if too_long { Line::TooLong } else { Line::Whole(bytes) }));
        }
        if read < max_bytes {
            return Ok(None);
        }
        too_long = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[actix_web::test]
    async fn a_long_line_is_skipped_and_a_torn_one_is_no_line() {
        let mut stream = &b"0123456789\nok\ntor"[..];
        assert!(matches!(read_line(&mut stream, 4).await.unwrap(), Some(Line::TooLong)));
        assert!(matches!(read_line(&mut stream, 4).await.unwrap(), Some(Line::Whole(line)) if line == b"ok\n"));
        assert!(read_line(&mut stream, 4).await.unwrap().is_none());
    }
}
