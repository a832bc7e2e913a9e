//! A systemd user unit. Its log goes to the journal, which bounds it.

use std::path::PathBuf;

use super::manager::{Definition, MARK, Manager, Standing, Step, Unit, output_of, words};
use crate::model::problem::Problem;
use crate::settings::Home;

pub struct Systemd;

fn name(unit: &Unit) -> String {
    format!("{}.service", unit.name)
}

fn systemctl(arguments: &[&str]) -> Vec<String> {
    words(&[&["systemctl", "--user"], arguments].concat())
}

fn run(arguments: &[&str]) -> Step {
    Step::Run { command: systemctl(arguments) }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%"))
}

impl Manager for Systemd {
    fn file(&self, unit: &Unit) -> PathBuf {
        let chosen = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        chosen.unwrap_or_else(|| Home::expand("~/.config")).join("systemd/user").join(name(unit))
    }

    fn render(
        &self,
        unit: &Unit,
        Definition { program, variables, keep_awake }: &Definition,
    ) -> Result<String, Problem> {
        if *keep_awake {
            let fix = "Leave it out, and turn off automatic suspend in the system's settings.";
            return Err(Problem::new("not_supported", "--keep-awake works only on macOS.", fix));
        }
        if program.contains(['"', '\'', '\\']) {
            let message = format!("systemd cannot start {program}: its path has a quote or a backslash.");
            return Err(Problem::new("not_supported", message, "Move the program, and run this again."));
        }
        let (name, program, subcommand) = (&unit.name, quoted(program), unit.part.subcommand());
        let variables: String = variables
            .iter()
            .map(|(name, value)| format!("Environment={}\n", quoted(&format!("{name}={value}"))))
            .collect();
        Ok(format!(
            "\
# {MARK}
[Unit]
Description={name}
StartLimitIntervalSec=0

[Service]
Type=exec
ExecStart={program} {subcommand}
{variables}Restart=on-failure
RestartSec=5
# The bridge stops Codex itself, once the running turn has had its moment to finish.
KillMode=mixed
TimeoutStopSec=20
# A command of Codex's that runs out of memory must not end the bridge.
OOMPolicy=continue
# The log is standard error. Standard output can hold the overlay's private address.
StandardOutput=null
StandardError=journal

[Install]
WantedBy=default.target
"
        ))
    }

    fn standing(&self, unit: &Unit) -> Result<Standing, Problem> {
        let shown =
            output_of(&systemctl(&["show", "--property=FragmentPath,MainPID,ActiveState,SubState", &name(unit)]))?;
        let property = |name| {
            shown.lines().filter_map(|line| line.split_once('=')).find(|(key, _)| *key == name).map_or("", |(_, it)| it)
        };
        Ok(Standing {
            file: Some(property("FragmentPath")).filter(|file| !file.is_empty()).map(PathBuf::from),
            pid: property("MainPID").parse().ok().filter(|pid| *pid != 0),
            state: format!("{} ({})", property("ActiveState"), property("SubState")),
        })
    }

    fn start(&self, unit: &Unit) -> Vec<Step> {
        vec![run(&["daemon-reload"]), run(&["enable", &name(unit)]), run(&["restart", &name(unit)])]
    }

    fn remove(&self, unit: &Unit) -> Vec<Step> {
        vec![run(&["disable", "--now", &name(unit)]), Step::Delete { file: self.file(unit) }, run(&["daemon-reload"])]
    }

    fn logs(&self, unit: &Unit, lines: u32, follow: bool) -> Vec<String> {
        let (unit, lines) = (format!("--user-unit={}", name(unit)), format!("--lines={lines}"));
        let always = ["journalctl", &unit, &lines, "--output=cat", "--no-pager"];
        words(&[&always[..], if follow { &["--follow"] } else { &[] }].concat())
    }

    fn lifetime(&self) -> &'static str {
        "It runs while you are logged in. To run it from boot and after you log out: `loginctl enable-linger`"
    }
}
