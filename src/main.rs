use std::process::ExitCode;

use clap::Parser;
use codex_bridge::cli::Cli;

fn main() -> ExitCode {
    Cli::parse().run()
}
