//! launchd appends standard error to a file for ever, so the process keeps that file short itself.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

/// Names the file to which standard error is appended.
pub const VARIABLE: &str = "CODEX_BRIDGE_TRIM_LOG";
const MAX_BYTES: u64 = 4 << 20;

/// Moves a full log's text to `.log.1`. It is copied, since the open file cannot be exchanged.
pub fn trim() {
    static LOG: LazyLock<Option<PathBuf>> = LazyLock::new(|| std::env::var_os(VARIABLE).map(PathBuf::from));

    if let Some(log) = &*LOG
        && fs::metadata(log).is_ok_and(|log| log.len() > MAX_BYTES)
    {
        // There is nowhere to report a failure, and on a full disk the cut matters most.
        let _ = fs::copy(log, log.with_added_extension("1"));
        let _ = fs::File::options().write(true).truncate(true).open(log);
    }
}
