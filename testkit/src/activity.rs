//! Around the activity view: the overlay on its own, a viewer, and sessions that a test writes.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::PATIENCE;
use crate::bridge::Bridge;

/// A project's address on the service or the overlay.
#[derive(Clone)]
pub struct View {
    pub origin: String,
    pub token: String,
    pub project: String,
}

pub fn agent() -> ureq::Agent {
    ureq::Agent::config_builder()
        .http_status_as_error(false)
        .proxy(None)
        .timeout_global(Some(PATIENCE * 5))
        .build()
        .into()
}

impl View {
    /// The running service's view of its own workspace.
    pub fn of(bridge: &Bridge) -> Self {
        Self {
            origin: format!("http://127.0.0.1:{}", bridge.port()),
            token: fs::read_to_string(bridge.home().join("state/view-token")).unwrap(),
            project: bridge.workspace().to_str().unwrap().to_owned(),
        }
    }

    pub fn at(&self, project: &str) -> Self {
        Self { project: project.to_owned(), ..self.clone() }
    }

    pub fn url(&self, path: &str) -> String {
        let project: String = self.project.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let joint = if path.contains('?') { '&' } else { '?' };
        format!("{}{path}{joint}project={project}&token={}", self.origin, self.token)
    }

    pub fn get(&self, path: &str) -> ureq::http::Response<ureq::Body> {
        agent().get(self.url(path)).call().unwrap()
    }

    pub fn status(&self, path: &str) -> u16 {
        self.get(path).status().as_u16()
    }

    pub fn snapshot(&self) -> Value {
        serde_json::from_reader(BufReader::new(self.get("/api/activity").into_body().into_reader())).unwrap()
    }

    #[track_caller]
    pub fn watch(&self) -> Viewer {
        let response = self.get("/api/activity/stream");
        assert_eq!(response.status(), 200);
        Viewer(BufReader::with_capacity(1 << 16, response.into_body().into_reader()))
    }
}

pub struct Viewer(BufReader<ureq::BodyReader<'static>>);

impl Viewer {
    /// The next event's data, unparsed. `None` once the stream has ended.
    pub fn next_raw(&mut self) -> Option<Vec<u8>> {
        let mut line = Vec::new();
        while !line.starts_with(b"data: ") {
            line.clear();
            self.0.read_until(b'\n', &mut line).ok().filter(|read| *read > 0)?;
        }
        Some(line)
    }

    /// The next event of which `is_wanted` holds.
    #[track_caller]
    pub fn until(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let event = serde_json::from_slice(&self.next_raw().expect("a further event")[b"data: ".len()..]).unwrap();
            if is_wanted(&event) {
                return event;
            }
        }
    }

    #[track_caller]
    pub fn expect(&mut self, text: &str) -> Value {
        self.until(|event| event["entries"].to_string().contains(text))
    }
}

/// `codex-bridge overlay`. Port 0 is any free one.
pub struct Overlay {
    pub child: Child,
    pub view: View,
}

impl Overlay {
    pub fn start(bridge: &Bridge, project: &str, port: u16) -> Self {
        let mut command = bridge.command(&["overlay", project]);
        let mut child = command.env("CODEX_OBS_PORT", port.to_string()).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let url = lines.find(|line| line.contains("http://")).expect("the overlay's address");
        let origin = url.trim().split_once("/widget").unwrap().0.to_owned();
        let token = url.split_once("token=").unwrap().1.to_owned();
        Self { child, view: View { origin, token, project: project.to_owned() } }
    }
}

impl Drop for Overlay {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A session in a catalog with Codex's own schema.
pub struct Recorded {
    pub path: PathBuf,
    catalog: PathBuf,
    id: String,
}

impl Recorded {
    /// It is the project's newest.
    pub fn new(codex_home: &Path, id: &str, project: &str) -> Self {
        let day = codex_home.join("sessions/2027/01/02");
        fs::create_dir_all(&day).unwrap();
        let (path, catalog) =
            (day.join(format!("rollout-2027-01-02T00-00-00-{id}.jsonl")), codex_home.join("state_5.sqlite"));
        File::create(&path).unwrap();
        let is_new = !catalog.exists();
        let connection = rusqlite::Connection::open(&catalog).unwrap();
        if is_new {
            connection
                .execute_batch(concat!("PRAGMA journal_mode = WAL;", include_str!("../captures/catalog/state_5.sql")))
                .unwrap();
        }
        let sql = "INSERT INTO threads (id, rollout_path, cwd, title, source, created_at, updated_at, model_provider,
                                        sandbox_policy, approval_mode, recency_at_ms)
                   VALUES (?1, ?2, ?3, ?1, 'vscode', 0, 0, '', '', '', (SELECT count(*) FROM threads))";
        connection.execute(sql, [id, path.to_str().unwrap(), project]).unwrap();
        Self { path, catalog, id: id.to_owned() }
    }

    /// Changes its row, as in `archived = 1`.
    pub fn set(&self, assignment: &str) {
        let sql = format!("UPDATE threads SET {assignment} WHERE id = ?");
        rusqlite::Connection::open(&self.catalog).unwrap().execute(&sql, [&self.id]).unwrap();
    }

    pub fn append(&self, bytes: impl AsRef<[u8]>) {
        File::options().append(true).open(&self.path).unwrap().write_all(bytes.as_ref()).unwrap();
    }
}

/// A rollout's line for a finished item.
pub fn item_line(item: &Value) -> String {
    format!(
        r#"{{"timestamp":"2027-01-02T10:00:00Z","type":"event_msg","payload":{{"type":"item_completed","item":{item}}}}}"#
    ) + "\n"
}

pub fn answer_line(text: &str) -> String {
    item_line(&json!({ "type": "AgentMessage", "content": [{ "type": "Text", "text": text }] }))
}

pub fn captured(name: &str) -> String {
    fs::read_to_string(crate::codex::repository().join(format!("testkit/captures/rollouts/{name}.jsonl"))).unwrap()
}
