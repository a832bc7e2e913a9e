//! What commands need from files, read before the transaction in which they run.

use super::Controls;
use crate::blocking;
use crate::codex::catalog;
use crate::model::command::Command;
use crate::model::message::Inbound;
use crate::model::problem::Problem;
use crate::model::session::ListedThread;
use crate::settings::{Home, Settings};

pub const LISTED_THREADS: usize = 10;
/// How far back a number, an id or a title is looked for.
const SEARCHED_THREADS: usize = 5000;

/// Each part is read only if a command calls for it.
pub struct Lookups {
    /// Latest first.
    pub threads: Result<Vec<ListedThread>, Problem>,
    /// Why the bridge would not start again.
    pub broken_settings: Option<Problem>,
}

impl Lookups {
    pub async fn for_commands_in(messages: &[Inbound], controls: &Controls) -> Self {
        let mut lookups = Self { threads: Ok(Vec::new()), broken_settings: None };
        let commands: Vec<Command> = messages.iter().filter_map(Inbound::command).collect();
        if let Some(limit) = commands.iter().filter_map(threads_needed).max() {
            let secrets = controls.secrets.clone();
            lookups.threads = blocking(move || catalog::recent(&Home::codex_home(), limit, &secrets)).await;
        }
        if commands.iter().any(|command| matches!(command, Command::Restart(_))) {
            let home = controls.home.clone();
            lookups.broken_settings = blocking(move || Settings::load(&home).err()).await;
        }
        lookups
    }
}

fn threads_needed(command: &Command) -> Option<usize> {
    match command {
        Command::List => Some(LISTED_THREADS),
        Command::Detach(name) if name.is_empty() => None,
        Command::Resume(_) | Command::Attach(_) | Command::Detach(_) => Some(SEARCHED_THREADS),
        _ => None,
    }
}
