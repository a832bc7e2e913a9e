//! Running for good, under the system's service manager.

mod environment;
mod launchd;
mod manager;
mod systemd;

use std::net::{Ipv4Addr, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use self::manager::{Definition, Manager, Part, Standing, Step, Unit};
use super::output::{Exit, Output};
use super::{Outcome, overlay};
use crate::model::problem::Problem;
use crate::prompt::authority::Authority;
use crate::settings::{Home, Settings};

const START_DEADLINE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args, Default)]
struct Options {
    /// Act on the activity overlay's service instead of the bridge's
    #[arg(long, global = true)]
    overlay: bool,
    /// Show the file and the commands, and change nothing
    #[arg(long, global = true)]
    dry_run: bool,
    /// The service manager [default: launchd on macOS, else systemd]
    #[arg(long, global = true, value_enum, ignore_case = true)]
    manager: Option<ManagerName>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ManagerName {
    Launchd,
    Systemd,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Start now, at each login and after a crash; run it again after moving Codex or this program
    Install {
        /// Keep the Mac from sleeping while it is on mains power
        #[arg(long)]
        keep_awake: bool,
    },
    /// Show whether it is installed and running
    Status,
    /// Stop it and start it again, as after a change of settings
    Restart,
    /// Show the end of its log
    Logs {
        /// How many lines
        #[arg(long, short = 'n', default_value_t = 100)]
        lines: u32,
        /// Go on showing new lines
        #[arg(long, short)]
        follow: bool,
    },
    /// Stop it and remove its file; the home is kept
    Uninstall,
}

impl Args {
    pub async fn run(self, home: &Home, output: Output) -> Outcome {
        let service = Service::new(home, &self.options, output);
        let report = match self.action {
            Action::Install { keep_awake } => service.install(keep_awake).await?,
            Action::Status => return service.status(),
            Action::Restart => service.restart().await?,
            Action::Logs { lines, follow } => service.logs(lines, follow)?,
            Action::Uninstall => service.uninstall().await?,
        };
        output.say(&report.json, &report.text);
        Ok(ExitCode::SUCCESS)
    }
}

/// Installs and starts the bridge's service, and returns what to tell the user. The caller must
/// not hold the home's lock.
pub async fn install(home: &Home, output: Output) -> Result<String, Problem> {
    Ok(Service::new(home, &Options::default(), output).install(false).await?.text)
}

struct Report {
    json: Value,
    text: String,
}

struct Service<'a> {
    home: &'a Home,
    manager: &'static dyn Manager,
    unit: Unit,
    file: PathBuf,
    dry_run: bool,
    output: Output,
}

impl<'a> Service<'a> {
    fn new(home: &'a Home, options: &Options, output: Output) -> Self {
        let native = if cfg!(target_os = "macos") { ManagerName::Launchd } else { ManagerName::Systemd };
        let manager: &dyn Manager = match options.manager.unwrap_or(native) {
            ManagerName::Launchd => &launchd::Launchd,
            ManagerName::Systemd => &systemd::Systemd,
        };
        let unit = Unit::new(home, if options.overlay { Part::Overlay } else { Part::Bridge });
        Self { home, manager, file: manager.file(&unit), unit, dry_run: options.dry_run, output }
    }

    async fn install(&self, keep_awake: bool) -> Result<Report, Problem> {
        let settings = match self.unit.part {
            Part::Overlay if !self.home.config().exists() => None,
            _ => Some(Settings::load(self.home)?),
        };
        if self.unit.part == Part::Bridge {
            Authority::load(&self.home.authority())?;
        }
        let (variables, mut notes) = environment::for_service(self.home, self.unit.part, settings.as_ref())?;
        let definition = Definition { program: environment::this_program()?, variables, keep_awake };
        let text = self.manager.render(&self.unit, &definition)?;
        self.refuse_rival(&self.standing()?)?;
        if !self.dry_run {
            self.home.create()?;
            self.home.prepare_state()?;
        }
        let steps = [vec![Step::Write { file: self.file.clone(), text }], self.manager.start(&self.unit)].concat();
        self.start(&steps).await?;
        if self.unit.part == Part::Overlay && !self.dry_run {
            notes.push(overlay::instructions(&overlay::address(self.home, overlay::wanted_port()?, ".".as_ref())?));
        }
        notes.push(self.manager.lifetime().to_owned());
        Ok(self.report(&steps, "is installed and running", &notes))
    }

    async fn restart(&self) -> Result<Report, Problem> {
        self.refuse_rival(&self.installed()?)?;
        // A working service is not given up for one that cannot start.
        if self.unit.part == Part::Bridge {
            Settings::load(self.home)?;
        }
        let steps = self.manager.start(&self.unit);
        self.start(&steps).await?;
        Ok(self.report(&steps, "is running again", &[]))
    }

    async fn uninstall(&self) -> Result<Report, Problem> {
        self.standing()?;
        if !self.file.exists() {
            return Ok(self.report(&[], "is not installed", &[]));
        }
        let steps = self.manager.remove(&self.unit);
        self.perform(&steps).await?;
        Ok(self.report(&steps, "is stopped and removed", &[format!("{} is kept.", self.home.root().display())]))
    }

    fn status(&self) -> Outcome {
        let Standing { pid, state, .. } = self.installed()?;
        let (name, file) = (&self.unit.name, self.file.display().to_string());
        let json = json!({ "ok": pid.is_some(), "name": name, "file": file, "state": state, "pid": pid });
        let text = match pid {
            Some(pid) => format!("{name} is running as process {pid}, from {file}."),
            None => format!("{name} is installed, but not running: {state}.\n{}", self.how_to_start()),
        };
        self.output.say(&json, &text);
        Ok(if pid.is_some() { ExitCode::SUCCESS } else { Exit::NotRunning.into() })
    }

    fn logs(&self, lines: u32, follow: bool) -> Result<Report, Problem> {
        let words = self.manager.logs(&self.unit, lines, follow);
        if self.dry_run {
            return Ok(self.report(&[Step::Run { command: words }], "", &[]));
        }
        self.installed()?;
        if follow {
            return Err(manager::cannot_run(&words, &manager::command(&words).exec()));
        }
        let text = manager::output_of(&words)?.trim_end().to_owned();
        Ok(Report { json: json!({ "ok": true, "lines": text.lines().collect::<Vec<_>>() }), text })
    }

    /// What the manager says of the unit, unless the unit is somebody else's.
    fn standing(&self) -> Result<Standing, Problem> {
        manager::refuse_foreign_file(&self.file)?;
        let standing = if self.dry_run { Standing::default() } else { self.manager.standing(&self.unit)? };
        match &standing.file {
            Some(loaded) if loaded.exists() && loaded.canonicalize().ok() != self.file.canonicalize().ok() => {
                Err(manager::not_ours(loaded))
            }
            _ => Ok(standing),
        }
    }

    fn installed(&self) -> Result<Standing, Problem> {
        if !self.file.exists() {
            let message = format!("{} is not installed.", self.unit.name);
            return Err(Problem::new("not_running", message, format!("Run {}.", self.command("install"))));
        }
        self.standing()
    }

    fn is_listening(&self) -> Result<bool, Problem> {
        Ok(match self.unit.part {
            Part::Bridge => self.home.running_port().is_some(),
            Part::Overlay => TcpStream::connect((Ipv4Addr::LOCALHOST, overlay::wanted_port()?)).is_ok(),
        })
    }

    /// Beside a copy that runs in a terminal, the service would fail for ever.
    fn refuse_rival(&self, standing: &Standing) -> Result<(), Problem> {
        if self.dry_run || standing.pid.is_some() || !self.is_listening()? {
            return Ok(());
        }
        let message = match self.unit.part {
            Part::Bridge => format!("codex-bridge is already running in {} by hand.", self.home.root().display()),
            Part::Overlay => format!("The overlay's port, {}, is in use.", overlay::wanted_port()?),
        };
        Err(Problem::new("already_running", message, "Stop that program, and run this again."))
    }

    async fn start(&self, steps: &[Step]) -> Result<(), Problem> {
        self.perform(steps).await?;
        let message = format!("{} did not start within {START_DEADLINE:?}.", self.unit.name);
        let late = Problem::new("did_not_start", message, format!("{} shows why.", self.command("logs")));
        self.wait("Starting the service", late, || self.is_listening()).await
    }

    async fn perform(&self, steps: &[Step]) -> Result<(), Problem> {
        for step in steps.iter().filter(|_| !self.dry_run) {
            let Step::Unload { .. } = step else {
                self.output.waiting("Waiting for the service manager", step.clone().perform()).await?;
                continue;
            };
            let is_gone = || Ok(self.manager.standing(&self.unit)?.file.is_none());
            if !is_gone()? {
                // It may report a stop that is still under way as an error; only the outcome counts.
                let refusal = step.clone().perform().await.err();
                let late = Problem::new("service_manager", "The service did not stop.", "Run this again.");
                self.wait("Stopping the service", refusal.unwrap_or(late), is_gone).await?;
            }
        }
        Ok(())
    }

    async fn wait(
        &self,
        what: &str,
        late: Problem,
        is_done: impl Fn() -> Result<bool, Problem>,
    ) -> Result<(), Problem> {
        let began = Instant::now();
        let polling = async {
            while !self.dry_run && !is_done()? {
                if began.elapsed() > START_DEADLINE {
                    return Err(late);
                }
                tokio::time::sleep(POLL).await;
            }
            Ok(())
        };
        self.output.waiting(what, polling).await
    }

    fn report(&self, steps: &[Step], outcome: &str, notes: &[String]) -> Report {
        let (name, file) = (&self.unit.name, self.file.display().to_string());
        let said: Vec<String> = match self.dry_run && !steps.is_empty() {
            true => steps.iter().map(Step::describe).collect(),
            false => vec![format!("{name} {outcome}.")],
        };
        let json =
            json!({ "ok": true, "dry_run": self.dry_run, "name": name, "file": file, "steps": steps, "notes": notes });
        Report { json, text: [&said, notes].concat().join("\n") }
    }

    fn command(&self, action: &str) -> String {
        format!("`codex-bridge service {action}{}`", if self.unit.part == Part::Overlay { " --overlay" } else { "" })
    }

    fn how_to_start(&self) -> String {
        format!("{} shows why, and {} starts it.", self.command("logs"), self.command("restart"))
    }
}
