//! A launchd agent in the user's graphical session, where the keychain and the desktop app are.

use std::path::PathBuf;

use super::environment::plain_text;
use super::manager::{Definition, MARK, Manager, Standing, Step, Unit, cannot_run, command, succeeded, words};
use crate::cli::logging;
use crate::model::problem::Problem;
use crate::settings::Home;

/// `launchctl print`'s status for a service that is not loaded.
const NO_SUCH_SERVICE: i32 = 113;
/// It becomes the program that follows, so launchd's signals still reach the bridge.
const CAFFEINATE: [&str; 2] = ["/usr/bin/caffeinate", "-s"];

pub struct Launchd;

fn label(unit: &Unit) -> String {
    format!("local.{}", unit.name)
}

fn domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

fn launchctl(action: &str, unit: &Unit) -> Vec<String> {
    words(&["launchctl", action, &format!("{}/{}", domain(), label(unit))])
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

impl Manager for Launchd {
    fn file(&self, unit: &Unit) -> PathBuf {
        Home::expand("~/Library/LaunchAgents").join(format!("{}.plist", label(unit)))
    }

    fn render(
        &self,
        unit: &Unit,
        Definition { program, variables, keep_awake }: &Definition,
    ) -> Result<String, Problem> {
        let (label, log) = (label(unit), plain_text("The home's path", unit.log.as_os_str())?);
        let arguments = CAFFEINATE.into_iter().filter(|_| *keep_awake).chain([program, unit.part.subcommand()]);
        let arguments: String = arguments.map(|word| format!("    <string>{}</string>\n", escaped(word))).collect();
        let variables: String = (variables.iter().map(|(name, value)| (name.as_str(), value)))
            .chain([(logging::FILE_VARIABLE, &log)])
            .map(|(name, value)| format!("    <key>{}</key><string>{}</string>\n", escaped(name), escaped(value)))
            .collect();
        let log = escaped(&log);
        Ok(format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- {MARK} -->
<plist version="1.0">
<dict>
  <key>Label</key><string>{label}</string>
  <key>ProgramArguments</key>
  <array>
{arguments}  </array>
  <key>EnvironmentVariables</key>
  <dict>
{variables}  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ExitTimeOut</key><integer>20</integer>
  <key>ProcessType</key><string>Interactive</string>
  <key>StandardErrorPath</key><string>{log}</string>
</dict>
</plist>
"#
        ))
    }

    fn standing(&self, unit: &Unit) -> Result<Standing, Problem> {
        let print = launchctl("print", unit);
        let output = command(&print).output().map_err(|error| cannot_run(&print, &error))?;
        if output.status.code() == Some(NO_SUCH_SERVICE) {
            return Ok(Standing { state: "not loaded".to_owned(), ..Standing::default() });
        }
        let shown = succeeded(&print, &output)?;
        // The service's own properties are one tab in; deeper ones belong to its parts.
        let property = |name| shown.lines().find_map(|line| line.strip_prefix(&format!("\t{name} = ")));
        Ok(Standing {
            file: Some(property("path").map_or_else(|| self.file(unit), PathBuf::from)),
            pid: property("pid").and_then(|pid| pid.parse().ok()),
            state: property("state").unwrap_or("loaded").to_owned(),
        })
    }

    fn start(&self, unit: &Unit) -> Vec<Step> {
        vec![
            Step::Unload { command: launchctl("bootout", unit) },
            Step::Run { command: launchctl("enable", unit) },
            Step::Run { command: words(&["launchctl", "bootstrap", &domain(), &self.file(unit).to_string_lossy()]) },
        ]
    }

    fn remove(&self, unit: &Unit) -> Vec<Step> {
        vec![Step::Unload { command: launchctl("bootout", unit) }, Step::Delete { file: self.file(unit) }]
    }

    fn logs(&self, unit: &Unit, lines: u32, follow: bool) -> Vec<String> {
        let follow: &[&str] = if follow { &["-F"] } else { &[] };
        words(&[&["tail", "-n", &lines.to_string()], follow, &[&unit.log.to_string_lossy()]].concat())
    }

    fn lifetime(&self) -> &'static str {
        "It runs while you are logged in."
    }
}
