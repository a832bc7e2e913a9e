//! From nothing to a first answered message.

mod chat;
mod codex;
mod dotenv;
mod flags;
mod import;
mod names;
mod pairing;
mod terminal;
mod trial;

use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::json;

use self::flags::{Flags, Setting};
use self::terminal::{Terminal, done, say, warn};
use super::authority::read_answers;
use super::input::not_a_terminal;
use super::output::Output;
use super::{Outcome, service};
use crate::actors::transports::guide::Guide;
use crate::actors::transports::guides::{GUIDES, settings_with};
use crate::model::problem::Problem;
use crate::model::reply::Mode;
use crate::prompt::authority::Authority;
use crate::prompt::templates::{self, Answers, Existing};
use crate::settings::draft::Draft;
use crate::settings::{EXAMPLE_CONFIG, Home, Instance, Settings, private};

#[derive(clap::Args)]
pub struct Args {
    /// Ask nothing: write what the home lacks, with neutral authority files
    #[arg(long, short, conflicts_with = "Flags")]
    yes: bool,
    /// Import the .env file of an earlier bridge
    #[arg(long, value_name = "FILE", conflicts_with_all = flags::GUIDED_ONLY)]
    from_env: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

impl Args {
    pub async fn run(self, home: &Home, output: Output) -> Outcome {
        let terminal = Terminal::new(self.yes);
        let imported = self.from_env.as_deref().map(dotenv::EnvFile::read).transpose()?;
        if imported.is_none() && self.yes {
            return write_only(home, output);
        }
        if imported.is_none() && !terminal.can_ask && self.flags.transport.is_none() {
            return Err(not_a_terminal("--yes, or --transport with the other answers that --help lists"));
        }
        let setup = Setup::begin(home, self.flags, terminal, output)?;
        let given = setup.given.clone();
        let outcome = match imported {
            Some(file) => setup.import(&file).await,
            None => setup.guide().await,
        };
        outcome.map_err(|problem| flags::explain(&given, problem))
    }
}

fn write_only(home: &Home, output: Output) -> Outcome {
    let written = write_missing(home)?;
    Settings::load(home)?;
    Authority::load(&home.authority())?;
    let root = home.root().display();
    let text = match written.len() {
        0 => format!("{root} is complete; nothing was changed."),
        files => {
            format!("Wrote {files} files in {root}.\n`codex-bridge setup` adds a chat, and `codex-bridge run` starts.")
        }
    };
    output.say(&json!({ "ok": true, "home": root.to_string(), "written": written }), &text);
    Ok(ExitCode::SUCCESS)
}

/// Returns what it wrote, relative to the home.
fn write_missing(home: &Home) -> Result<Vec<String>, Problem> {
    home.create()?;
    let config = home.config();
    let wrote_config = private::write_new(&config, EXAMPLE_CONFIG).map_err(|flaw| flaw.problem(&config))?;
    let authority = templates::write(&home.authority(), &Answers::default(), Existing::Keep)?;
    home.prepare_state()?;
    let config = wrote_config.then(|| "config.toml".to_owned());
    Ok(config.into_iter().chain(authority.iter().map(|name| format!("authority/{name}"))).collect())
}

/// Each step saves the draft only once its part is valid, so set-up can be left at any point.
struct Setup<'a> {
    home: &'a Home,
    /// No service may take the messages that set-up listens for.
    instance: Instance,
    draft: Draft,
    flags: Flags,
    /// From `--set` and `--secret`.
    given: Vec<Setting>,
    terminal: Terminal,
    output: Output,
}

fn guide_named(name: &str) -> Option<&'static Guide> {
    GUIDES.into_iter().find(|guide| guide.name == name)
}

impl<'a> Setup<'a> {
    fn begin(home: &'a Home, flags: Flags, terminal: Terminal, output: Output) -> Result<Self, Problem> {
        let given = flags.settings()?;
        write_missing(home)?;
        let instance = home.claim().map_err(|problem| match problem.code.as_str() {
            "already_running" => {
                let fix =
                    "Stop it first: Ctrl-C, or `codex-bridge service uninstall`. Set-up offers the service again.";
                Problem { fix: fix.to_owned(), ..problem }
            }
            _ => problem,
        })?;
        let mut setup = Self { home, instance, draft: Draft::load(home)?, flags, given, terminal, output };
        setup.apply_given(None);
        Ok(setup)
    }

    /// Sets what the flags give for one transport, or for all that is no transport.
    fn apply_given(&mut self, transport: Option<&Guide>) {
        for Setting { section, key, value } in &self.given {
            if guide_named(section).map(|guide| guide.name) == transport.map(|guide| guide.name) {
                self.draft.set(section, key, value);
            }
        }
    }

    fn is_given(&self, section: &str, key: &str) -> bool {
        self.given.iter().any(|given| given.section == section && given.key == key)
    }

    fn common_settings(&self) -> Result<Settings, Problem> {
        settings_with(None, &self.draft, self.home)
    }

    async fn guide(mut self) -> Outcome {
        terminal::open(&format!("Setting up {}", self.home.root().display()));
        self.write_authority()?;
        let is_codex_ready = self.choose_codex().await?;
        self.draft.save(self.home)?;
        let chat = self.choose_chat().await?;
        let has_passed = match chat {
            Some((guide, place)) if is_codex_ready => self.try_out(guide, &place).await?,
            _ => false,
        };
        let mode = self.offer_full_mode(has_passed).await?;
        let wants_service = self.offer_service(has_passed).await?;

        let Self { home, instance, output, .. } = self;
        drop(instance);
        if wants_service {
            done(&service::install(home, output).await?);
        }
        let start = match wants_service {
            true => "`codex-bridge status` shows how the bridge is doing",
            false => "Start the bridge with `codex-bridge run`",
        };
        let replies = match mode {
            Mode::Review => "Replies wait for `codex-bridge pending send`.",
            Mode::Full => "Replies go out by themselves.",
        };
        terminal::close(&format!("{start}. {replies}"));
        let root = home.root().display().to_string();
        let report = json!({ "ok": true, "home": root, "mode": mode, "tested": has_passed, "service": wants_service });
        output.say(&report, "Set-up is complete.");
        Ok(ExitCode::SUCCESS)
    }

    fn write_authority(&self) -> Result<(), Problem> {
        let folder = self.home.authority();
        let answers = self.flags.answers.as_deref().map(read_answers).transpose()?;
        let is_neutral = templates::edited_files(&folder).is_empty();
        match answers {
            Some(answers) if is_neutral => drop(templates::write(&folder, &answers, Existing::Replace)?),
            Some(_) => warn("The authority files hold your own words, so --answers is not used."),
            None if is_neutral => {
                say("The authority files are neutral; `codex-bridge authority init` makes them yours.")
            }
            None => {}
        }
        Authority::load(&folder).map(drop)
    }

    async fn offer_full_mode(&mut self, has_passed: bool) -> Result<Mode, Problem> {
        let present = self.common_settings()?.bridge.mode;
        let wanted = match self.flags.mode {
            Some(Mode::Full) if !has_passed && present == Mode::Review => {
                warn("Full mode stays off, since no test reply was delivered.");
                present
            }
            Some(mode) => mode,
            None if has_passed && present == Mode::Review => {
                let question = "Turn on full mode, in which replies go out without your review?";
                if self.terminal.confirm(question, false).await? == Some(true) { Mode::Full } else { present }
            }
            None => present,
        };
        if wanted != present {
            self.draft.set("bridge", "mode", wanted.to_string());
            self.draft.save(self.home)?;
        }
        Ok(self.common_settings()?.bridge.mode)
    }

    async fn offer_service(&self, has_passed: bool) -> Result<bool, Problem> {
        Ok(match self.flags.service {
            Some(given) => given,
            None if has_passed => {
                let question = "Run the bridge in the background, now and at each login?";
                self.terminal.confirm(question, true).await? == Some(true)
            }
            None => false,
        })
    }
}
