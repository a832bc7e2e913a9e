//! JSON-RPC with an app-server: calls out, and its notifications and requests in.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::explain;
use super::process::{Launch, Line, Process, read_line};
use crate::codex::Failure;
use crate::model::ids::{ThreadId, TurnId};
use crate::model::problem::Problem;
use crate::net::websocket::WebSocket;

/// A generated image arrives inline, on one line.
const MAX_LINE_BYTES: usize = 128 << 20;
/// Long enough to resume a very large thread.
const CALL_TIMEOUT: Duration = Duration::from_secs(120);
const METHOD_NOT_FOUND: i32 = -32601;
const GREETING_TIMEOUT: Duration = Duration::from_secs(20);
/// Older versions silently ignore the client ids and the context on which the bridge relies.
const OLDEST_VERSION: [u32; 2] = [0, 177];

/// A notification or, with an id, a request that needs an answer.
pub struct Incoming {
    pub method: String,
    pub id: Option<Value>,
    pub params: Box<RawValue>,
}

#[derive(Deserialize)]
struct Envelope {
    id: Option<Value>,
    method: Option<String>,
    params: Option<Box<RawValue>>,
    result: Option<Box<RawValue>>,
    error: Option<Refusal>,
}

#[derive(Deserialize)]
struct Refusal {
    message: String,
}

#[derive(Default)]
struct Calls {
    waiting: HashMap<u64, oneshot::Sender<Result<Box<RawValue>, Failure>>>,
    /// Why the connection ended.
    lost: Option<Problem>,
}

pub struct Client {
    calls: Rc<RefCell<Calls>>,
    last_id: Cell<u64>,
    /// Taken to close the connection.
    outgoing: RefCell<Option<mpsc::UnboundedSender<String>>>,
    incoming: Mutex<mpsc::UnboundedReceiver<Incoming>>,
    _connection: AbortOnDrop,
    pub version: String,
}

struct AbortOnDrop(JoinHandle<()>);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Client {
    pub async fn start(launch: &Launch) -> Result<Self, Problem> {
        let (mut process, stdin, stdout) = Process::spawn(launch)?;
        Self::over(async move |inlet, to_write| {
            tokio::select! {
                biased;
                () = read(stdout, inlet) => {}
                () = write(stdin, to_write) => {}
                () = process.exited() => {}
            }
            process.end().await
        })
        .await
    }

    /// Joins a server that others use too. `None` if none listens at `socket`.
    pub async fn join(socket: &Path) -> Result<Option<Self>, Problem> {
        // Codex links to the socket from its home, whose path may be too long for a socket's address.
        let Ok(socket) = tokio::fs::canonicalize(socket).await else { return Ok(None) };
        let connecting = timeout(GREETING_TIMEOUT, WebSocket::connect_unix(&socket, MAX_LINE_BYTES));
        let Ok(mut socket) = connecting.await.map_err(|_| explain::unresponsive())? else { return Ok(None) };
        let relay = async move |inlet: &Inlet, mut to_write: mpsc::UnboundedReceiver<String>| {
            loop {
                tokio::select! {
                    message = socket.receive() => match message {
                        Ok(message) => inlet.take(&message),
                        Err(_) => break,
                    },
                    line = to_write.recv() => match line {
                        Some(line) => drop(socket.send(line).await),
                        None => break,
                    },
                }
            }
            explain::shared_server_gone()
        };
        Self::over(relay).await.map(Some)
    }

    /// `carry` moves messages both ways until the connection ends, and says why it did.
    async fn over(
        carry: impl AsyncFnOnce(&Inlet, mpsc::UnboundedReceiver<String>) -> Problem + 'static,
    ) -> Result<Self, Problem> {
        let calls = Rc::new(RefCell::new(Calls::default()));
        let (outgoing, to_write) = mpsc::unbounded_channel();
        // Unbounded, because a full queue would hold back the response that its reader awaits.
        let (arrived, incoming) = mpsc::unbounded_channel();
        let inlet = Inlet { calls: calls.clone(), arrived };
        let connection = AbortOnDrop(actix::spawn(async move {
            let problem = carry(&inlet, to_write).await;
            let mut calls = inlet.calls.borrow_mut();
            calls.lost = Some(problem);
            calls.waiting.clear();
        }));
        let (outgoing, incoming) = (RefCell::new(Some(outgoing)), Mutex::new(incoming));
        let mut client =
            Self { calls, last_id: Cell::new(0), outgoing, incoming, _connection: connection, version: String::new() };
        timeout(GREETING_TIMEOUT, client.shake_hands()).await.map_err(|_| explain::unresponsive())??;
        Ok(client)
    }

    async fn shake_hands(&mut self) -> Result<(), Problem> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Greeting {
            user_agent: String,
        }
        let params = json!({
            "clientInfo": { "name": "codex-bridge", "version": env!("CARGO_PKG_VERSION") },
            "capabilities": { "experimentalApi": true },
        });
        let greeting: Greeting = self.call("initialize", params).await?;
        let version = greeting.user_agent.split(['/', ' ']).nth(1).unwrap_or_default();
        if !is_supported(version) {
            return Err(explain::too_old(version, OLDEST_VERSION));
        }
        self.version = version.to_owned();
        self.send(&json!({ "method": "initialized" }));
        Ok(())
    }

    pub async fn call<T: DeserializeOwned>(&self, method: &str, params: Value) -> Result<T, Failure> {
        let id = self.last_id.get() + 1;
        self.last_id.set(id);
        let (respond, response) = oneshot::channel();
        {
            let mut calls = self.calls.borrow_mut();
            if let Some(problem) = &calls.lost {
                return Err(Failure::Lost(problem.clone()));
            }
            calls.waiting.insert(id, respond);
        }
        let mut request = json!({ "id": id, "method": method });
        request["params"] = params;
        self.send(&request);
        let result = match timeout(CALL_TIMEOUT, response).await {
            Ok(Ok(result)) => result?,
            Ok(Err(_)) => return Err(Failure::Lost(self.why_lost())),
            Err(_) => return Err(Failure::Lost(explain::unresponsive())),
        };
        serde_json::from_str(result.get()).map_err(|error| Failure::Refused(explain::unreadable(method, &error)))
    }

    /// A call whose result says nothing.
    pub async fn tell(&self, method: &str, params: Value) -> Result<(), Failure> {
        self.call::<IgnoredAny>(method, params).await.map(drop)
    }

    /// For a method that takes only a thread.
    pub async fn tell_of(&self, method: &str, thread: &ThreadId) -> Result<(), Failure> {
        self.tell(method, json!({ "threadId": thread })).await
    }

    pub async fn interrupt(&self, thread: &ThreadId, turn: &TurnId) -> Result<(), Failure> {
        self.tell("turn/interrupt", json!({ "threadId": thread, "turnId": turn })).await
    }

    /// A command outlives its turn, be that interrupted or completed.
    pub async fn end_commands(&self, thread: &ThreadId) -> Result<(), Failure> {
        self.tell_of("thread/backgroundTerminals/clean", thread).await
    }

    /// Codex takes an error for a no, and its turn goes on.
    pub fn refuse(&self, request: &Value) {
        self.send(&json!({ "id": request, "error": { "code": METHOD_NOT_FOUND, "message": "not offered" } }));
    }

    /// A message sent to a process that is gone is dropped; the reader reports the loss.
    pub fn send(&self, message: &Value) {
        if let Some(outgoing) = &*self.outgoing.borrow() {
            let _ = outgoing.send(format!("{message}\n"));
        }
    }

    pub async fn next(&self) -> Result<Incoming, Problem> {
        self.incoming.lock().await.recv().await.ok_or_else(|| self.why_lost())
    }

    /// Closing its input makes Codex record a running turn as aborted and end its commands.
    pub async fn close(&self) {
        self.outgoing.take();
        while self.next().await.is_ok() {}
    }

    fn why_lost(&self) -> Problem {
        self.calls.borrow().lost.clone().unwrap_or_else(|| explain::exited(None, ""))
    }
}

fn is_supported(version: &str) -> bool {
    let numbers: Vec<u32> = version.split('.').take(2).map_while(|number| number.parse().ok()).collect();
    // A build from source calls itself 0.0.0.
    numbers[..] >= OLDEST_VERSION[..] || version == "0.0.0"
}

async fn write(mut stdin: ChildStdin, mut lines: mpsc::UnboundedReceiver<String>) {
    while let Some(line) = lines.recv().await {
        if stdin.write_all(line.as_bytes()).await.is_err() {
            return;
        }
    }
}

async fn read(stdout: ChildStdout, inlet: &Inlet) {
    let mut reader = BufReader::with_capacity(64 << 10, stdout);
    while let Ok(Some(line)) = read_line(&mut reader, MAX_LINE_BYTES).await {
        match line {
            Line::Whole(bytes) => inlet.take(&bytes),
            Line::TooLong => inlet.skip_long_message(),
        }
    }
}

/// Where messages from Codex come in.
struct Inlet {
    calls: Rc<RefCell<Calls>>,
    arrived: mpsc::UnboundedSender<Incoming>,
}

impl Inlet {
    fn take(&self, message: &[u8]) {
        // Codex numbers its own requests from 0, so only the shape tells a request from a response.
        match serde_json::from_slice(message) {
            Ok(Envelope { method: Some(method), id, params, .. }) => {
                let _ = self.arrived.send(Incoming { method, id, params: params.unwrap_or_default() });
            }
            Ok(Envelope { id, result, error, .. }) => {
                let respond = id.and_then(|id| self.calls.borrow_mut().waiting.remove(&id.as_u64()?));
                let refusal = error.map(|error| Failure::Refused(explain::refusal(&error.message)));
                if let Some(respond) = respond {
                    let _ = respond.send(refusal.map_or(Ok(result.unwrap_or_default()), Err));
                }
            }
            Err(_) => log::warn!("skipped a line from Codex that is not JSON-RPC"),
        }
    }

    fn skip_long_message(&self) {
        log::warn!("skipped a line of over {MAX_LINE_BYTES} bytes from Codex");
        // It may have been a response, which would otherwise be asked for again without end.
        for (_, respond) in self.calls.borrow_mut().waiting.drain() {
            let _ = respond.send(Err(Failure::Refused(explain::unreadable("a call", &"it is too long"))));
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_current_versions_are_driven() {
        for (version, supported) in [("0.177.4", true), ("1.0.0-alpha.1", true), ("0.101.0", false), ("", false)] {
            assert_eq!(super::is_supported(version), supported, "{version}");
        }
    }
}
