//! Headless Chromium, and a debug port in front of it that a test can take away.

use std::io;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::eventually;

/// A Chromium that looks up no name and connects to nothing but loopback.
pub fn command(profile: &Path) -> Command {
    let mut command = Command::new(std::env::var_os("CHROMIUM").unwrap_or_else(|| "chromium".into()));
    command.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]);
    command.args(["--disable-background-networking", "--disable-component-update", "--disable-extensions"]);
    command.args(["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]);
    command.args(["--disable-background-timer-throttling", "--disable-renderer-backgrounding"]);
    command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    command.arg(format!("--user-data-dir={}", profile.display()));
    command
}

pub fn end_group(leader: u32) {
    let _ = kill_process_group(Pid::from_raw(leader.cast_signed()).unwrap(), Signal::KILL);
}

pub struct Browser {
    child: Child,
    pub port: u16,
}

impl Browser {
    pub fn start(profile: &Path, url: &str) -> Self {
        let _ = fs::remove_dir_all(profile);
        let mut command = command(profile);
        command.args(["--remote-debugging-port=0", url]).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        let child = command.spawn().expect("Chromium: run `scripts/require chromium`, or set CHROMIUM to its path");
        let mut browser = Self { child, port: 0 };
        browser.port = eventually("Chromium's debug port", || {
            fs::read_to_string(profile.join("DevToolsActivePort")).ok()?.split_once('\n')?.0.parse().ok()
        });
        browser
    }

    /// The new window is listed first.
    pub fn open_window(&self, url: &str) {
        let agent = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build());
        agent.put(format!("http://127.0.0.1:{}/json/new?{url}", self.port)).send_empty().unwrap();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        end_group(self.child.id());
        let _ = self.child.wait();
    }
}

/// Keeps its number throughout, so that no other test's browser can come to listen there.
pub struct DebugPort {
    pub address: SocketAddr,
    route: Arc<Mutex<Route>>,
    is_dropped: Arc<AtomicBool>,
}

#[derive(Default)]
struct Route {
    to: Option<u16>,
    connections: Vec<TcpStream>,
}

impl DebugPort {
    pub fn bind() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = Self { address: listener.local_addr().unwrap(), route: Arc::default(), is_dropped: Arc::default() };
        let (route, is_dropped) = (port.route.clone(), port.is_dropped.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !is_dropped.load(Ordering::SeqCst)) {
                let _ = route.lock().unwrap().forward(client);
            }
        });
        port
    }

    /// Cuts every connection. With `None`, new ones are cut too.
    pub fn lead_to(&self, to: Option<u16>) {
        let mut route = self.route.lock().unwrap();
        route.connections.drain(..).for_each(|connection| drop(connection.shutdown(Shutdown::Both)));
        route.to = to;
    }
}

impl Route {
    fn forward(&mut self, client: TcpStream) -> io::Result<()> {
        let browser = TcpStream::connect(("127.0.0.1", self.to.ok_or(io::ErrorKind::NotConnected)?))?;
        for (from, to) in [(&client, &browser), (&browser, &client)] {
            let (mut from, mut to) = (from.try_clone()?, to.try_clone()?);
            to.set_nodelay(true)?;
            thread::spawn(move || {
                let _ = io::copy(&mut from, &mut to);
                to.shutdown(Shutdown::Both)
            });
        }
        self.connections.push(client);
        Ok(())
    }
}

impl Drop for DebugPort {
    fn drop(&mut self) {
        self.lead_to(None);
        self.is_dropped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}
