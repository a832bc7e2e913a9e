//! The stand-in's main process: it serves the page, and relays a real `codex app-server` to it.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::{Arc, LazyLock};
use std::thread::JoinHandle;
use std::time::Instant;

use actix_web::{HttpResponse, web};
use serde_json::{Value, json};

use crate::server::Server;
use crate::{Observed, codex};

const PAGE: &str = include_str!("../../web/index.html");
const FOR_THE_PAGE: [&str; 3] = ["turn/started", "turn/completed", "serverRequest/resolved"];

static SCRIPT: LazyLock<String> = LazyLock::new(|| {
    let run = |command: &mut Command| {
        let output = command.stderr(Stdio::inherit()).output().unwrap();
        assert!(output.status.success(), "the stand-in cannot be built: run scripts/fetch-web-tools");
        String::from_utf8(output.stdout).unwrap()
    };
    let tools = run(&mut Command::new(codex::repository().join("scripts/fetch-web-tools")));
    let modules = Path::new(tools.trim()).join("node_modules");
    let entry = codex::repository().join("testkit/web/app.js");
    run(Command::new(modules.join(".bin/esbuild")).arg(entry).arg("--bundle").env("NODE_PATH", &modules))
});

#[derive(Default)]
pub struct State {
    /// The tasks, and which of them a new page shows.
    pub boot: Value,
    /// Codex's messages and the test's calls, in the order in which the page gets them.
    feed: Vec<Value>,
    /// By position in the feed.
    answers: HashMap<usize, Value>,
    responses: Vec<Value>,
    stdin: Option<ChildStdin>,
    pub pages_loaded: usize,
    pub submits: Vec<Instant>,
    /// How many of them Codex has accepted.
    pub accepted: usize,
    pub offences: Vec<Value>,
}

impl State {
    fn send_to_codex(&mut self, message: &Value) {
        if let Some(stdin) = &mut self.stdin {
            let _ = stdin.write_all(format!("{message}\n").as_bytes());
        }
    }
}

pub struct Host {
    pub state: Arc<Observed<State>>,
    server: Server,
    codex: Option<(Child, JoinHandle<()>)>,
}

impl Host {
    pub fn start() -> Self {
        LazyLock::force(&SCRIPT);
        let state = Arc::new(Observed::default());
        let data = web::Data::from(state.clone());
        let server = Server::start(0, move |routes| {
            routes.app_data(data.clone());
            routes.route("/app.js", web::get().to(async || SCRIPT.as_str()));
            routes
                .route("/{any}.html", web::get().to(async || HttpResponse::Ok().content_type("text/html").body(PAGE)));
            routes.route("/boot", web::get().to(boot)).route("/feed/{next}", web::get().to(feed));
            routes.route("/{what:.*}", web::post().to(posted));
        });
        Self { state, server, codex: None }
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    pub fn start_codex(&mut self, codex_home: &Path) {
        let mut command = Command::new(codex::binary());
        command.arg("app-server").env_clear().env("CODEX_HOME", codex_home).env("HOME", codex_home.parent().unwrap());
        command.env("PATH", std::env::var_os("PATH").unwrap()).current_dir(codex_home);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        self.state.change(|state| {
            (state.stdin, state.feed, state.answers) = (child.stdin.take(), Vec::new(), HashMap::new());
        });
        let (state, lines) = (self.state.clone(), BufReader::new(child.stdout.take().unwrap()).lines());
        let relay = std::thread::spawn(move || {
            for message in lines.map_while(|line| serde_json::from_str::<Value>(&line.ok()?).ok()) {
                state.change(|state| match message["method"].as_str() {
                    None if message["id"] == "host" => state.responses.push(message),
                    None if message["result"]["turn"].is_object() => state.accepted += 1,
                    Some(method) if FOR_THE_PAGE.contains(&method) || !message["id"].is_null() => {
                        state.feed.push(message);
                    }
                    _ => {}
                });
            }
        });
        self.codex = Some((child, relay));
        let client = json!({ "name": "stand-in", "version": "0" });
        self.call_codex("initialize", &json!({ "clientInfo": client, "capabilities": { "experimentalApi": true } }));
    }

    /// A killed Codex leaves its turn open in the rollout.
    pub fn end_codex(&mut self, by_force: bool) {
        let Some((mut child, relay)) = self.codex.take() else { return };
        if by_force {
            let _ = child.kill();
        }
        self.state.change(|state| state.stdin = None);
        let _ = (child.wait(), relay.join());
    }

    #[track_caller]
    pub fn call_codex(&self, method: &str, params: &Value) -> Value {
        self.state.change(|state| {
            state.responses.clear();
            state.send_to_codex(&json!({ "id": "host", "method": method, "params": params }));
        });
        let mut response = self.state.wait(|state| state.responses.first().cloned()).expect("Codex to answer");
        assert!(response["error"].is_null(), "{method}: {response}");
        response["result"].take()
    }

    #[track_caller]
    pub fn call_page(&self, action: &str, argument: &Value) -> Value {
        let position = self.state.change(|state| {
            state.feed.push(json!({ "desk": action, "argument": argument }));
            state.feed.len() - 1
        });
        self.state.wait(|state| state.answers.get(&position).cloned()).expect("the stand-in page to answer")
    }

    /// Waits until this run of Codex has ended `count` turns, and gives the last one's id.
    #[track_caller]
    pub fn await_turns(&self, count: usize) -> Value {
        let nth = |state: &State| {
            let ended = state.feed.iter().filter(|message| message["method"] == "turn/completed").nth(count - 1)?;
            Some(ended["params"]["turn"]["id"].clone())
        };
        self.state.wait(nth).expect("the turn to end")
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.end_codex(false);
    }
}

type Shared = web::Data<Observed<State>>;

async fn boot(state: Shared) -> HttpResponse {
    HttpResponse::Ok().json(state.change(|state| {
        state.pages_loaded += 1;
        state.boot["answered"] = json!(state.answers.keys().max().map_or(0, |last| last + 1));
        state.boot.clone()
    }))
}

async fn feed(state: Shared, next: web::Path<usize>) -> HttpResponse {
    let news = state.until(|state| state.feed.get(*next..).filter(|news| !news.is_empty()).map(<[Value]>::to_vec));
    HttpResponse::Ok().json(news.await)
}

async fn posted(state: Shared, what: web::Path<String>, body: web::Bytes) -> HttpResponse {
    let body: Value = serde_json::from_slice(&body).unwrap();
    state.change(|state| match what.strip_prefix("answer/") {
        Some(position) => drop(state.answers.insert(position.parse().unwrap(), body)),
        None if *what == "codex" => {
            state.submits.extend((body["method"] == "turn/start").then(Instant::now));
            state.send_to_codex(&body);
        }
        None => state.offences.push(body),
    });
    HttpResponse::Ok().finish()
}
