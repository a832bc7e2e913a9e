//! Software that we did not write, as a referee: scripts that use the pinned Python packages.

use std::io::{BufRead, BufReader, Seek, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex};

use serde_json::Value;

/// The interpreter that has the packages of `testkit/python/requirements.txt`, fetched on first use.
pub fn interpreter() -> &'static PathBuf {
    static PYTHON: LazyLock<PathBuf> = LazyLock::new(|| crate::fetched("fetch-python-tools").join("bin/python"));
    &PYTHON
}

fn command(script: &str) -> Command {
    let mut command = Command::new(interpreter());
    command.args(["-I", "-X", "utf8"]).arg(crate::codex::repository().join("testkit/python").join(script));
    command
}

/// Runs `testkit/python/<script>` with `input` on its standard input, and reads what it prints as JSON.
#[track_caller]
pub fn run(script: &str, input: &Value) -> Value {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.to_string().as_bytes()).and_then(|()| stdin.rewind()).unwrap();
    let output = command(script).stdin(stdin).output().unwrap();
    assert!(output.status.success(), "{script} failed: {}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// A script that is slow to start, and so stays: it answers each line of JSON with one, until its input ends.
pub struct Resident(Mutex<Child>);

impl Resident {
    pub fn start(script: &str) -> Self {
        Self(Mutex::new(command(script).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()))
    }

    pub fn ask(&self, input: &Value) -> Value {
        let (mut child, mut line) = (self.0.lock().unwrap(), String::new());
        child.stdin.as_mut().unwrap().write_all(format!("{input}\n").as_bytes()).unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        serde_json::from_str(&line).expect("an answer from the script")
    }
}
