//! Software that we did not write, as a referee: scripts that use the pinned Python packages.

use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

/// The interpreter that has the packages of `testkit/python/requirements.txt`, fetched on first use.
pub fn interpreter() -> &'static PathBuf {
    static PYTHON: LazyLock<PathBuf> = LazyLock::new(|| crate::fetched("fetch-python-tools").join("bin/python"));
    &PYTHON
}

/// Runs `testkit/python/<script>` with `input` on its standard input, and reads what it prints as JSON.
#[track_caller]
pub fn run(script: &str, input: &Value) -> Value {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.to_string().as_bytes()).and_then(|()| stdin.rewind()).unwrap();
    let path = crate::codex::repository().join("testkit/python").join(script);
    let output = Command::new(interpreter()).args(["-I", "-X", "utf8"]).arg(path).stdin(stdin).output().unwrap();
    assert!(output.status.success(), "{script} failed: {}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}
