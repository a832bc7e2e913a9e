//! The command line. Subcommands that act on the service are clients of the operator API.

mod api;
mod approvals;
mod ask;
mod audit;
mod authority;
mod backup;
mod client;
mod completions;
mod desktop;
mod doctor;
mod helpers;
mod inbox;
mod input;
mod logging;
mod mcp;
mod memory;
mod open;
mod output;
mod overlay;
mod pending;
mod probe;
mod process;
mod run;
mod service;
mod setup;
mod skills;
mod status;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::output::Output;
use crate::settings::Home;

/// Use your own Codex from your own chat apps.
///
/// The home is $CODEX_BRIDGE_HOME, by default ~/.codex-bridge.
#[derive(Parser)]
#[command(version, after_long_help = output::EXIT_CODES)]
pub struct Cli {
    /// Print JSON, for errors too
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Find Codex, pair a chat and test a reply; safe to run again
    Setup(Box<setup::Args>),
    /// Check everything, without sending a prompt or a message
    Doctor,
    /// Run the service in the foreground
    Run,
    /// Run in the background, under launchd or systemd
    Service(service::Args),
    /// Show the health of each actor
    Status(status::Args),
    /// Put a prompt, or a chat command such as /stop, to Codex and print the answer
    Ask(ask::Args),
    /// Review the replies that wait: list, send, edit or discard
    Pending(pending::Args),
    /// List or retry the messages that were not answered
    Inbox(inbox::Args),
    /// List or answer Codex's approvals and questions
    Approvals(approvals::Args),
    /// Show the latest messages, commands, approvals, decisions and deliveries
    Audit(audit::Args),
    /// Save the whole home in one file, even while the service runs
    Backup(backup::BackupArgs),
    /// Bring the home back from a backup
    Restore(backup::RestoreArgs),
    /// Write or check the seven authority files
    Authority(authority::Args),
    /// Try a context helper
    Helpers(helpers::Args),
    /// Make, check or search a Memory Forest
    Memory(memory::Args),
    /// Install the bridge's Codex skills
    Skills(skills::Args),
    /// Open the console in a browser, or start the desktop app
    Open(open::Args),
    /// Serve the activity view for OBS on its own, at $CODEX_OBS_PORT or 3004
    Overlay(overlay::Args),
    /// Check the desktop app and the bound task, without sending a prompt
    Probe,
    /// Offer Codex as tools to an MCP client, on standard input and output
    Mcp(mcp::Args),
    /// Call the operator API: GET, or POST if there is a body, such as '{}'
    Api(api::Args),
    /// Print the completions for a shell
    Completions(completions::Args),
}

impl Cli {
    pub fn run(self) -> ExitCode {
        // A service that cannot start writes a complaint at each try.
        logging::trim();
        let output = Output { json: self.json };
        actix::System::new().block_on(self.command.run(output)).unwrap_or_else(|problem| output.failure(&problem))
    }
}

type Outcome = Result<ExitCode, crate::model::problem::Problem>;

impl Command {
    async fn run(self, output: Output) -> Outcome {
        let home = Home::from_env()?;
        match self {
            Self::Setup(args) => args.run(&home, output).await,
            Self::Doctor => doctor::run(&home, output).await,
            Self::Run => run::run(&home).await,
            Self::Service(args) => args.run(&home, output).await,
            Self::Status(args) => args.run(&home, output).await,
            Self::Ask(args) => args.run(&home, output).await,
            Self::Pending(args) => args.run(&home, output).await,
            Self::Inbox(args) => args.run(&home, output).await,
            Self::Approvals(args) => args.run(&home, output).await,
            Self::Audit(args) => args.run(&home, output).await,
            Self::Backup(args) => args.run(&home, output).await,
            Self::Restore(args) => args.run(&home, output).await,
            Self::Authority(args) => args.run(&home, output),
            Self::Helpers(args) => args.run(&home, output).await,
            Self::Memory(args) => args.run(&home, output),
            Self::Skills(args) => args.run(output),
            Self::Open(args) => args.run(&home, output).await,
            Self::Overlay(args) => args.run(&home, output).await,
            Self::Probe => probe::run(&home, output).await,
            Self::Mcp(args) => args.run(&home).await,
            Self::Api(args) => args.run(&home).await,
            Self::Completions(args) => args.run(),
        }
    }
}
