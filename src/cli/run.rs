use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use actix_web::dev::ServerHandle;
use futures_util::FutureExt;

use super::process::{Signals, cannot_start, gave_up, listen};
use super::{Outcome, logging};
use crate::actors::Service;
use crate::http;
use crate::model::problem::Problem;
use crate::model::reply::Mode;
use crate::settings::{Home, Instance, Settings};

pub async fn run(home: &Home) -> Outcome {
    let settings = Settings::load(home)?;
    let instance = home.claim()?;
    // Asked now, because an upgrade may replace the file.
    let program = std::env::current_exe().map_err(cannot_start)?;
    logging::start(settings.secrets(&instance));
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
