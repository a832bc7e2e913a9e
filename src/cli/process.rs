//! What the commands that serve or start programs need of the system.

use std::ffi::OsStr;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::model::problem::Problem;

/// The listener and its port, which the system chooses if `port` is 0.
pub fn listen(port: u16, setting: &str) -> Result<(TcpListener, u16), Problem> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
        let fix = format!("Stop what uses it, or choose another {setting}.");
        Problem::new("port_unavailable", format!("Port {port} cannot be used: {error}."), fix)
    })?;
    let port = listener.local_addr().map_err(cannot_start)?.port();
    Ok((listener, port))
}

/// Caught from the moment that this is made.
pub struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    pub fn new() -> Result<Self, Problem> {
        let catch = |kind| signal(kind).map_err(cannot_start);
        // A write past `ulimit -f` then fails as on a full disk. The handler outlives its stream.
        drop(catch(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
        Ok(Self { terminate: catch(SignalKind::terminate())?, interrupt: catch(SignalKind::interrupt())? })
    }

    pub async fn stop_asked(mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}

pub fn gave_up() -> Problem {
    Problem::new("gave_up", "An actor keeps panicking.", "Nothing stored is lost; please report the log.")
}

pub fn cannot_start(error: io::Error) -> Problem {
    Problem::new(
        "cannot_start",
        format!("The service cannot start: {error}."),
        "Check the limits on files and processes.",
    )
}

/// Another program, without our input or our variables, which can hold secrets.
pub fn child(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.stdin(Stdio::null());
    for (name, _) in std::env::vars_os() {
        if name.to_string_lossy().to_uppercase().starts_with("CODEX_BRIDGE") {
            command.env_remove(name);
        }
    }
    command
}

/// Leaves the program running by itself.
pub fn detach(command: &mut Command) -> io::Result<Child> {
    command.stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn()
}
