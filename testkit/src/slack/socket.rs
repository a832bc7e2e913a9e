//! The fake's side of Socket Mode. An event that finds no socket is never pushed.

use std::sync::Arc;

use actix_http::body::BodyStream;
use actix_http::ws::{OpCode, Parser, handshake};
use actix_web::web::{self, Bytes, BytesMut};
use actix_web::{HttpRequest, HttpResponse, rt};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{Envelope, Slack, State};
use crate::Observed;

pub struct Socket {
    frames: mpsc::UnboundedSender<Bytes>,
    /// It stays open and carries nothing, as after a router has forgotten it.
    is_silent: bool,
}

impl Socket {
    fn send(&self, code: OpCode, payload: &[u8]) {
        let mut frame = BytesMut::new();
        Parser::write_message(&mut frame, payload, code, true, false);
        if !self.is_silent {
            let _ = self.frames.send(frame.freeze());
        }
    }

    fn say(&self, message: &Value) {
        self.send(OpCode::Text, message.to_string().as_bytes());
    }
}

pub async fn open(state: Arc<Observed<State>>, request: HttpRequest, mut incoming: web::Payload) -> HttpResponse {
    let (frames, mut outgoing) = mpsc::unbounded_channel();
    let opened = state.change(|state| {
        state.tickets.remove(state.tickets.iter().position(|ticket| ticket == request.query_string())?);
        let socket = Socket { frames, is_silent: false };
        let others = state.sockets.iter().filter(|other| !other.frames.is_closed()).count();
        socket.say(&json!({ "type": "hello", "num_connections": others + 1 }));
        state.sockets.push(socket);
        Some(state.sockets.len() - 1)
    });
    let Some(index) = opened else { return HttpResponse::Forbidden().finish() };
    rt::spawn(async move {
        let mut unread = BytesMut::new();
        while let Some(Ok(bytes)) = incoming.next().await {
            unread.extend_from_slice(&bytes);
            while let Some((_, code, payload)) = Parser::parse(&mut unread, true, 1 << 16).unwrap() {
                state.change(|state| match (code, payload.unwrap_or_default()) {
                    (OpCode::Ping, payload) => state.sockets[index].send(OpCode::Pong, &payload),
                    (OpCode::Text, text) => state.acknowledged.push(serde_json::from_slice(&text).unwrap()),
                    _ => {}
                });
            }
        }
    });
    let body = stream::poll_fn(move |context| outgoing.poll_recv(context)).map(Ok::<_, std::io::Error>);
    HttpResponse::from(handshake(request.head()).unwrap().body(BodyStream::new(body))).map_into_boxed_body()
}

impl State {
    /// To the newest socket. Returns the acknowledgement that is due.
    pub(super) fn push(&mut self, Envelope { kind, payload }: &Envelope) -> Value {
        let id = self.next_ts();
        if let Some(socket) = self.sockets.last() {
            let envelope = format!(r#"{{"envelope_id":"{id}","type":"{kind}","payload":{payload}}}"#);
            socket.send(OpCode::Text, envelope.as_bytes());
        }
        json!({ "envelope_id": id })
    }
}

impl Slack {
    pub fn send(&self, envelope: &Envelope) -> Value {
        self.state.change(|state| state.push(envelope))
    }

    /// Sends it, and waits for the acknowledgement.
    #[track_caller]
    pub fn acknowledged(&self, envelope: &Envelope) {
        let due = self.send(envelope);
        self.state.wait(|state| state.acknowledged.contains(&due).then_some(())).expect("an acknowledgement");
    }

    pub fn send_frame(&self, text: &[u8]) {
        self.state.lock().sockets.last().expect("a socket").send(OpCode::Text, text);
    }

    /// Asks for a new socket, and leaves the old one open.
    pub fn disconnect(&self, reason: &str) {
        self.send_frame(json!({ "type": "disconnect", "reason": reason }).to_string().as_bytes());
    }

    pub fn fall_silent(&self) {
        self.state.change(|state| state.sockets.iter_mut().for_each(|socket| socket.is_silent = true));
    }

    /// Waits until `count` sockets have been opened in all.
    #[track_caller]
    pub fn await_sockets(&self, count: usize) {
        self.state.wait(|state| (state.sockets.len() >= count).then_some(())).expect("another socket");
    }
}
