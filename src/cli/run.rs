use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::process::ExitCode;

use tokio::signal::unix::{SignalKind, signal};

use super::Outcome;
use crate::actors::Service;
use crate::http;
use crate::model::problem::Problem;
use crate::model::reply::Mode;
use crate::render::reveal_hidden;
use crate::settings::{Home, Secrets, Settings};

pub async fn run(home: &Home) -> Outcome {
    let settings = Settings::load(home)?;
    let instance = home.claim()?;
    let secrets = settings.secrets(&instance);
    start_logging(secrets.clone());

    let wanted_port = settings.bridge.port;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, wanted_port)).map_err(|error| {
        let message = format!("Port {wanted_port} cannot be used: {error}.");
        Problem::new("port_unavailable", message, "Stop what uses it, or choose another `bridge.port`.")
    })?;
    let port = listener.local_addr().map_err(cannot_start)?.port();
    let mut terminate = signal(SignalKind::terminate()).map_err(cannot_start)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(cannot_start)?;

    let service = Service::start(home, &settings, &secrets).await?;
    let server =
        http::serve(listener, service.addresses.clone(), instance.operator_token.clone()).map_err(cannot_start)?;
    let server_handle = server.handle();
    actix::spawn(server);
    instance.announce_port(port).map_err(cannot_start)?;
    log::info!("listening on http://127.0.0.1:{port} in {} mode", settings.bridge.mode);
    if settings.bridge.mode == Mode::Review {
        log::info!("replies to chats wait for `codex-bridge pending send`");
    }

    let outcome = tokio::select! {
        _ = terminate.recv() => Ok(ExitCode::SUCCESS),
        _ = interrupt.recv() => Ok(ExitCode::SUCCESS),
        () = service.gave_up() => {
            Err(Problem::new("gave_up", "An actor keeps panicking.", "Nothing stored is lost; please report the log."))
        }
    };
    log::info!("stopping");
    service.stop().await;
    server_handle.stop(true).await;
    outcome
}

fn cannot_start(error: io::Error) -> Problem {
    Problem::new(
        "cannot_start",
        format!("The service cannot start: {error}."),
        "Check the limits on files and processes.",
    )
}

/// Every line is masked, whichever library wrote it, and so are panics.
fn start_logging(secrets: Secrets) {
    env_logger::Builder::from_env(env_logger::Env::new().filter_or("CODEX_BRIDGE_LOG", "warn,codex_bridge=info"))
        .format(move |out, record| {
            let text = reveal_hidden(&secrets.mask(&record.args().to_string())).replace('\n', " ");
            writeln!(out, "{:.3} {:<5} {text}", jiff::Timestamp::now(), record.level())
        })
        .init();
    std::panic::set_hook(Box::new(|panic| log::error!("{panic}")));
}
