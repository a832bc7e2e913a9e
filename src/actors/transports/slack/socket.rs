//! Socket Mode: one connection, replaced when Slack asks, when it closes, and when it falls silent.

use std::rc::Rc;
use std::time::Duration;

use secrecy::SecretString;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use super::Channel;
use super::api::Api;
use super::inbound::read_payload;
use crate::actors::transports::CALL_DEADLINE;
use crate::actors::transports::receiving::{Setback, keep_receiving};
use crate::model::backoff;
use crate::model::problem::Problem;
use crate::net::websocket::{SocketError, WebSocket};

const MAX_ENVELOPE_BYTES: usize = 4 << 20;
/// After this long without a frame the socket is pinged, and after as long again it is replaced.
const QUIET: Duration = Duration::from_secs(10);
/// How long a socket is still served after Slack has asked for a new one.
const HANDOVER: Duration = Duration::from_secs(10);
/// Slack allows few connections a minute, so one that ends sooner than this slows the next.
const SHORT_LIFE: Duration = Duration::from_secs(30);
const FIRST_RETRY: Duration = Duration::from_millis(250);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Envelope {
    #[serde(rename = "type")]
    kind: String,
    envelope_id: Option<String>,
    /// Read apart, so that an odd one is still acknowledged.
    payload: Option<Box<RawValue>>,
    reason: String,
    num_connections: usize,
}

fn lost(cause: impl std::fmt::Display) -> Problem {
    let fix = "Check this computer's network; the bridge keeps trying.";
    Problem::new("socket_lost", format!("There is no socket to Slack: {cause}."), fix)
}

async fn next_envelope(socket: &mut WebSocket) -> Result<Envelope, SocketError> {
    Ok(serde_json::from_slice(&socket.receive_probing(QUIET).await?).unwrap_or_default())
}

impl Envelope {
    /// `Ok` for a routine request to connect again.
    fn farewell(&self) -> Result<(), Problem> {
        let (code, fix) = match self.reason.as_str() {
            "link_disabled" => {
                ("socket_mode_off", "Turn Socket Mode on in the app's settings, or remove `slack.app_token`.")
            }
            "too_many_websockets" => ("other_listener", "Stop the other programs that use this Slack app."),
            _ => return Ok(()),
        };
        Err(Problem::new(code, format!("Slack closed the socket: {}.", self.reason), fix))
    }
}

impl Channel {
    pub async fn keep_listening(self: &Rc<Self>, app_token: &SecretString) {
        let (mut connected, mut short_lives, mut is_handover) = (None, 0, false);
        // Connecting is a round of its own, so that health is good while the socket is served.
        keep_receiving(&self.health, &Notify::new(), async || {
            let Some(mut socket) = connected.take() else {
                let is_handover = std::mem::take(&mut is_handover);
                self.identify().await?;
                connected = Some(connect(&self.api, app_token, is_handover).await?);
                return Ok(Duration::ZERO);
            };
            let began = Instant::now();
            self.catch_up_now();
            let ended = self.serve(&mut socket).await;
            short_lives = if began.elapsed() < SHORT_LIFE { short_lives + 1 } else { 0 };
            let pause = backoff(FIRST_RETRY, SHORT_LIFE, short_lives) - FIRST_RETRY;
            ended.map_err(|problem| Setback { problem, retry_after: Some(pause) })?;
            let channel = self.clone();
            actix::spawn(timeout(HANDOVER, async move { while channel.serve(&mut socket).await.is_ok() {} }));
            is_handover = true;
            Ok(pause)
        })
        .await;
    }

    /// `Ok` once Slack asks for a new socket.
    async fn serve(&self, socket: &mut WebSocket) -> Result<(), Problem> {
        while take_next(socket, async |payload| self.receive(payload).await).await? {}
        Ok(())
    }
}

/// Returns once Slack has said hello.
pub async fn connect(api: &Api, app_token: &SecretString, is_handover: bool) -> Result<WebSocket, Setback> {
    let address = api.socket_address(app_token).await?;
    let greeted = async {
        let connecting = WebSocket::connect(api.client.ws(address.as_str()), MAX_ENVELOPE_BYTES);
        let mut socket = connecting.await.map_err(lost)?;
        let greeting = next_envelope(&mut socket).await.map_err(lost)?;
        if greeting.kind != "hello" {
            return greeting.farewell().and(Err(lost("Slack did not say hello")));
        }
        if greeting.num_connections > 1 + usize::from(is_handover) {
            log::warn!("slack: the app has other sockets open, and each takes a share of its events");
        }
        Ok(socket)
    };
    Ok(timeout(CALL_DEADLINE, greeted).await.map_err(|_| lost("Slack did not answer"))??)
}

/// Gives `receive` the next payload, and acknowledges it unless that fails, so that it then comes
/// again. False once Slack asks for a new socket.
pub async fn take_next(
    socket: &mut WebSocket,
    receive: impl AsyncFnOnce(&Value) -> Result<(), Problem>,
) -> Result<bool, Problem> {
    let envelope = next_envelope(socket).await.map_err(lost)?;
    if envelope.kind == "disconnect" {
        return envelope.farewell().map(|()| false);
    }
    let Some(id) = envelope.envelope_id else { return Ok(true) };
    let payload = envelope.payload.map(|payload| read_payload(payload.get().as_bytes()));
    if receive(&payload.unwrap_or_default()).await.is_ok() {
        socket.send(json!({ "envelope_id": id }).to_string()).await.map_err(lost)?;
    }
    Ok(true)
}
