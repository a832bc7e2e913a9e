use std::io::IsTerminal;
use std::process::ExitCode;

use serde_json::{Value, json};

use super::Outcome;
use super::authority::{interview, not_a_terminal};
use super::output::Output;
use crate::model::problem::Problem;
use crate::prompt::authority::{self, Authority};
use crate::prompt::templates::{self, Answers, Existing};
use crate::settings::{EXAMPLE_CONFIG, Home, Settings, private};

#[derive(clap::Args)]
pub struct Args {
    /// Ask nothing, and write neutral authority files
    #[arg(long, short)]
    yes: bool,
}

impl Args {
    pub fn run(self, home: &Home, output: Output) -> Outcome {
        let has_authority = authority::list(&home.authority()).is_ok_and(|files| !files.is_empty());
        let answers = match self.yes || has_authority {
            true => Answers::default(),
            false if std::io::stdin().is_terminal() => interview()?,
            false => return Err(not_a_terminal("--yes")),
        };
        let written = write_missing(home, &answers)?;
        Settings::load(home)?;
        Authority::load(&home.authority())?;
        let root = home.root().display();
        output.show(&json!({ "ok": true, "home": root.to_string(), "written": written }), |_: &Value| match written
            .len()
        {
            0 => format!("{root} is complete; nothing was changed."),
            files => format!(
                "Wrote {files} files in {root}.\nAdd a chat to config.toml there, and start with `codex-bridge run`."
            ),
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Returns what it wrote, relative to the home.
fn write_missing(home: &Home, answers: &Answers) -> Result<Vec<String>, Problem> {
    home.create()?;
    let config = home.config();
    let wrote_config = private::write_new(&config, EXAMPLE_CONFIG).map_err(|flaw| flaw.problem(&config))?;
    let authority = templates::write(&home.authority(), answers, Existing::Keep)?;
    home.prepare_state()?;
    let config = wrote_config.then(|| "config.toml".to_owned());
    Ok(config.into_iter().chain(authority.iter().map(|name| format!("authority/{name}"))).collect())
}
