use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;

use super::output::print;
use super::{Cli, Outcome};

#[derive(clap::Args)]
pub struct Args {
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Args {
    pub fn run(self) -> Outcome {
        // Under a name with a hyphen, clap_complete's script for bash never matches a subcommand.
        let name = if self.shell == Shell::Bash { "codex_bridge" } else { "codex-bridge" };
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), name, &mut script);
        print(&String::from_utf8_lossy(&script).replace(" codex_bridge\n", " codex-bridge\n"));
        Ok(ExitCode::SUCCESS)
    }
}
