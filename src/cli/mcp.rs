use std::path::PathBuf;
use std::time::Duration;

use super::Outcome;
use crate::codex::pool::Launch;
use crate::mcp::{self, Options, Reach};
use crate::model::problem::Problem;
use crate::settings::{Home, secrets_in};

const USUAL_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(clap::Args)]
#[command(
    after_help = "Variables: CODEX_CLI_PATH (default: codex), CODEX_MCP_TIMEOUT_MS (default: 300000), CODEX_HOME"
)]
pub struct Args {
    /// Let callers ask for danger-full-access, and for writes in any folder
    #[arg(long)]
    allow_full_access: bool,
    /// Pass this variable on to Codex and its commands; may be repeated
    #[arg(long, value_name = "NAME")]
    pass_env: Vec<String>,
}

impl Args {
    pub async fn run(self, home: &Home) -> Outcome {
        let cwd = std::env::current_dir().unwrap_or_else(|_| "/".into());
        // A bare name is looked up on PATH.
        let locate = |bin: String| if bin.contains('/') { cwd.join(Home::expand(&bin)) } else { PathBuf::from(bin) };
        let bin = locate(variable("CODEX_CLI_PATH").unwrap_or_else(|| "codex".to_owned()));
        let timeout = variable("CODEX_MCP_TIMEOUT_MS").map_or(Ok(USUAL_TIMEOUT), |text| {
            text.parse().ok().and_then(mcp::timeout_of).ok_or_else(|| {
                let message = format!("CODEX_MCP_TIMEOUT_MS must be {}.", mcp::TIMEOUT_RULE);
                Problem::new("invalid_setting", message, "Correct it in the MCP client's settings.")
            })
        })?;
        let launch = Launch { bin, cwd, pass_env: self.pass_env, secrets: secrets_in(home) };
        let reach = Reach::new(self.allow_full_access, home, &launch);
        mcp::serve(Options { launch, timeout, reach }).await?;
        // A pending read of standard input cannot be cancelled, and would keep the runtime from ending.
        std::process::exit(0)
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
