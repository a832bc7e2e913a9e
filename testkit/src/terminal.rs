//! The owner's desk: a real terminal under tmux, and the server that Codex shares with it.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use crate::bridge::Bridge;
use crate::process::{self, Signal};
use crate::{codex, eventually};

fn at_the_desk(bridge: &Bridge, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("LANG", "C.UTF-8");
    command.env("HOME", bridge.root()).env("CODEX_HOME", bridge.codex_home()).env("CODEX_BRIDGE_HOME", bridge.home());
    command.current_dir(bridge.workspace()).stdin(Stdio::null());
    command
}

/// `codex app-server` on the socket that a terminal joins. Without one, Codex would install a daemon.
pub struct SharedServer(Child);

impl SharedServer {
    pub fn start(bridge: &Bridge) -> Self {
        let mut command = at_the_desk(bridge, codex::binary());
        let child = command.args(["app-server", "--listen", "unix://"]).stderr(Stdio::null()).spawn().unwrap();
        let socket = bridge.codex_home().join("app-server-control/app-server-control.sock");
        eventually("the shared socket", || std::os::unix::net::UnixStream::connect(socket.canonicalize().ok()?).ok());
        Self(child)
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }
}

impl Drop for SharedServer {
    fn drop(&mut self) {
        // Asked to end, it would wait for a running turn.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// One program in a tmux server of its own.
pub struct Terminal {
    socket: PathBuf,
    pid: u32,
}

impl Terminal {
    pub fn run(bridge: &Bridge, program: impl AsRef<OsStr>, arguments: &[&str]) -> Self {
        let socket = tempfile::Builder::new().prefix("tmux").tempfile_in(bridge.root()).unwrap().path().to_owned();
        let mut tmux = at_the_desk(bridge, "tmux");
        // By a relative name, since a socket's address is short.
        tmux.current_dir(bridge.root()).arg("-S").arg(socket.file_name().unwrap());
        tmux.args(["-f", "/dev/null", "new-session", "-d", "-x", "160", "-y", "60", "-P", "-F", "#{pane_pid}", "-c"]);
        // With arguments, tmux runs the program without a shell.
        let started = tmux.arg(bridge.workspace()).arg("env").arg(program).args(arguments).output();
        let started = started.expect("tmux is missing: run `scripts/require tmux`");
        Self { socket, pid: String::from_utf8(started.stdout).unwrap().trim().parse().unwrap() }
    }

    /// One of the bridge's commands. The screen outlasts it, and ends with `exit` and its status.
    pub fn cli(bridge: &Bridge, arguments: &[&str]) -> Self {
        let (command, text) = (bridge.command(arguments), |text: &OsStr| text.to_str().unwrap().to_owned());
        let variables = command.get_envs().map(|(name, value)| format!("{}={}", text(name), text(value.unwrap())));
        let shell = ["sh", "-c", r#""$@"; echo "exit $?"; read -r _"#, "sh"].map(str::to_owned);
        let words: Vec<String> = variables.chain(shell).chain([text(command.get_program())]).collect();
        Self::run(bridge, "env", &[&words.iter().map(String::as_str).collect::<Vec<_>>(), arguments].concat())
    }

    /// Codex's terminal UI, ready for a prompt.
    pub fn codex(bridge: &Bridge, arguments: &[&str]) -> Self {
        let terminal = Self::run(bridge, codex::binary(), arguments);
        // The composer shows earlier, before there is a thread to take its text.
        terminal.expect("GPT-5.5");
        terminal
    }

    fn tmux(&self, arguments: &[&str]) -> String {
        let mut tmux = Command::new("tmux");
        tmux.current_dir(self.socket.parent().unwrap()).arg("-S").arg(self.socket.file_name().unwrap());
        String::from_utf8(tmux.args(arguments).output().unwrap().stdout).unwrap()
    }

    pub fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-J", "-S", "-"])
    }

    /// What is in view now, with the escapes for its colours.
    pub fn styled_screen(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-e"])
    }

    pub fn press(&self, key: &str) {
        self.tmux(&["send-keys", key]);
    }

    /// Pasted, so that Codex does not take the Enter after quick typing for part of the text.
    pub fn enter(&self, text: &str) {
        self.tmux(&["set-buffer", "--", text]);
        self.tmux(&["paste-buffer", "-p"]);
        self.press("Enter");
    }

    #[track_caller]
    pub fn expect(&self, text: &str) {
        eventually(&format!("the terminal to show {text:?}"), || self.screen().contains(text).then_some(()));
    }

    #[track_caller]
    pub fn expect_gone(&self, text: &str) {
        eventually(&format!("{text:?} to leave the terminal"), || (!self.screen().contains(text)).then_some(()));
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the terminal ---\n{}", self.screen().trim());
        }
        if process::is_running(self.pid) {
            process::signal(self.pid, Signal::KILL);
        }
        // tmux leaves with its only program.
        while process::is_running(self.pid) {
            std::thread::yield_now();
        }
    }
}
