//! The log, on standard error.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::render::reveal_hidden;
use crate::settings::Secrets;

pub const FILTER_VARIABLE: &str = "CODEX_BRIDGE_LOG";
/// Names the file to which standard error is appended. launchd never shortens it, so the process does.
pub const FILE_VARIABLE: &str = "CODEX_BRIDGE_TRIM_LOG";
const MAX_BYTES: u64 = 4 << 20;

/// Every line is masked, whichever library wrote it, and so are panics.
pub fn start(secrets: Secrets) {
    env_logger::Builder::from_env(env_logger::Env::new().filter_or(FILTER_VARIABLE, "warn,codex_bridge=info"))
        .format(move |out, record| {
            trim();
            let text = reveal_hidden(&secrets.mask(&record.args().to_string())).replace('\n', " ");
            writeln!(out, "{:.3} {:<5} {text}", jiff::Timestamp::now(), record.level())
        })
        .init();
    std::panic::set_hook(Box::new(|panic| log::error!("{panic}")));
}

/// Moves a full log's text to `.log.1`. It is copied, since the open file cannot be exchanged.
pub fn trim() {
    static LOG: LazyLock<Option<PathBuf>> = LazyLock::new(|| std::env::var_os(FILE_VARIABLE).map(PathBuf::from));

    if let Some(log) = &*LOG
        && fs::metadata(log).is_ok_and(|log| log.len() > MAX_BYTES)
    {
        // There is nowhere to report a failure, and on a full disk the cut matters most.
        let _ = fs::copy(log, log.with_added_extension("1"));
        let _ = fs::File::options().write(true).truncate(true).open(log);
    }
}
