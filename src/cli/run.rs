use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use actix_web::dev::ServerHandle;
use futures_util::FutureExt;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::Outcome;
use crate::actors::Service;
use crate::http;
use crate::model::problem::Problem;
use crate::model::reply::Mode;
use crate::render::reveal_hidden;
use crate::settings::{Home, Instance, Secrets, Settings};

pub async fn run(home: &Home) -> Outcome {
    let settings = Settings::load(home)?;
    let instance = home.claim()?;
    // Asked now, because an upgrade may replace the file.
    let program = std::env::current_exe().map_err(cannot_start)?;
    start_logging(settings.secrets(&instance));
    let signals = Signals::new()?;

    let running = Running::start(home, &settings, &instance).await?;
    let Running { service, port, .. } = &running;
    log::info!("listening on http://127.0.0.1:{port} in {} mode", settings.bridge.mode);
    log::info!("`codex-bridge open` opens the console");
    if settings.bridge.mode == Mode::Review {
        log::info!("replies to chats wait for `codex-bridge pending send`");
    }

    let mut stop_asked = std::pin::pin!(signals.stop_asked());
    let must_restart = tokio::select! {
        () = &mut stop_asked => Ok(false),
        () = service.asked_to_restart() => Ok(true),
        () = service.gave_up() => Err(gave_up()),
    };
    log::info!("stopping");
    running.stop().await;
    // A signal that came during the stop outranks the restart.
    if must_restart? && stop_asked.now_or_never().is_none() {
        // The process keeps its id, so a service manager sees no exit.
        return Err(cannot_start(Command::new(program).args(std::env::args_os().skip(1)).exec()));
    }
    Ok(ExitCode::SUCCESS)
}

/// The actors, and the HTTP server in front of them.
pub struct Running {
    service: Service,
    server: ServerHandle,
    port: u16,
}

impl Running {
    pub async fn start(home: &Home, settings: &Settings, instance: &Instance) -> Result<Self, Problem> {
        let (listener, port) = listen(settings.bridge.port, "`bridge.port`")?;
        let service = Service::start(home, settings, &settings.secrets(instance)).await?;
        let server = http::serve(listener, service.addresses.clone(), instance).map_err(cannot_start)?;
        let handle = server.handle();
        actix::spawn(server);
        instance.announce_port(port).map_err(cannot_start)?;
        Ok(Self { service, server: handle, port })
    }

    pub async fn stop(self) {
        self.service.stop().await;
        self.server.stop(true).await;
    }
}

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

/// Every line is masked, whichever library wrote it, and so are panics.
pub fn start_logging(secrets: Secrets) {
    env_logger::Builder::from_env(env_logger::Env::new().filter_or("CODEX_BRIDGE_LOG", "warn,codex_bridge=info"))
        .format(move |out, record| {
            super::service::log::trim();
            let text = reveal_hidden(&secrets.mask(&record.args().to_string())).replace('\n', " ");
            writeln!(out, "{:.3} {:<5} {text}", jiff::Timestamp::now(), record.level())
        })
        .init();
    std::panic::set_hook(Box::new(|panic| log::error!("{panic}")));
}
