//! The built binary in a scratch home, with the real Codex and a scripted model behind it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::model::Model;
use crate::process::{self, Signal};
use crate::{PATIENCE, codex, eventually};

pub struct Bridge {
    binary: PathBuf,
    variables: BTreeMap<String, String>,
    child: Option<Child>,
    pub model: Model,
    /// Arguments to `ulimit`, for the next commands and their children.
    pub ulimit: Option<&'static str>,
    root: TempDir,
}

/// How a command ended.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Bridge {
    /// A home made by `setup --yes`, with default settings but for a free port. Not yet started.
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        // Codex treats the system's temporary folder as writable and will not keep helpers there.
        let scratch = codex::repository().join("target/scratch");
        fs::create_dir_all(&scratch).unwrap();
        let root = TempDir::new_in(scratch).unwrap();
        let mut bridge = Self {
            binary: binary.into(),
            variables: BTreeMap::new(),
            child: None,
            model: Model::default(),
            ulimit: None,
            root,
        };
        // Marks the root of a project, so that Codex does not take this repository for it.
        for folder in [bridge.codex_home(), bridge.root().join(".git")] {
            fs::create_dir(folder).unwrap();
        }
        fs::write(bridge.root().join(".git/HEAD"), "ref: refs/heads/main\n").unwrap();
        bridge.configure_codex(|config| config);
        bridge.cli_ok(&["setup", "--yes"]);
        bridge.set("bridge.port", "0").set("codex.bin", codex::binary().to_str().unwrap());
        bridge
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    pub fn home(&self) -> PathBuf {
        self.root().join("bridge")
    }

    pub fn database(&self) -> PathBuf {
        self.home().join("state/bridge.sqlite")
    }

    pub fn workspace(&self) -> PathBuf {
        self.home().join("workspace")
    }

    pub fn codex_home(&self) -> PathBuf {
        self.root().join("codex")
    }

    /// Writes Codex's config as `edit` changes the offline one.
    pub fn configure_codex(&self, edit: impl FnOnce(String) -> String) {
        fs::write(self.codex_home().join("config.toml"), edit(codex::offline_config(&self.model.url()))).unwrap();
    }

    /// Appends to the bridge's `config.toml`.
    pub fn add_settings(&self, toml: &str) {
        let path = self.home().join("config.toml");
        fs::write(&path, fs::read_to_string(&path).unwrap() + toml).unwrap();
    }

    /// Writes the manifest, and turns the helpers on from the next start.
    pub fn set_helpers(&mut self, helpers: &[Value]) -> &mut Self {
        crate::forest::write(&self.home(), "helpers.json", &json!({ "helpers": helpers }).to_string());
        self.set("helpers.manifest", "helpers.json")
    }

    /// Overrides `section.key` from the next start.
    pub fn set(&mut self, key: &str, value: &str) -> &mut Self {
        self.set_variable(&format!("CODEX_BRIDGE__{}", key.replace('.', "__").to_uppercase()), value)
    }

    /// An empty value removes the variable.
    pub fn set_variable(&mut self, name: &str, value: &str) -> &mut Self {
        self.variables.insert(name.to_owned(), value.to_owned());
        self.variables.retain(|_, value| !value.is_empty());
        self
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        if let Some(limit) = self.ulimit {
            command = Command::new("sh");
            command.args(["-c", &format!(r#"ulimit {limit} && exec "$0" "$@""#)]).arg(&self.binary);
        }
        command.args(arguments).env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.root());
        command.env("CODEX_BRIDGE_HOME", self.home()).env("CODEX_HOME", self.codex_home()).envs(&self.variables);
        command.current_dir(self.root()).stdin(Stdio::null());
        command
    }

    pub fn cli(&self, arguments: &[&str]) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    pub fn cli_with_input(&self, arguments: &[&str], input: &str) -> Ran {
        crate::process::run_with_input(&mut self.command(arguments), input)
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn cli_ok(&self, arguments: &[&str]) -> String {
        let ran = self.cli(arguments);
        assert_eq!(ran.code, Some(0), "{arguments:?}: {ran:?}");
        ran.stdout
    }

    /// The standard error of a command that must fail.
    #[track_caller]
    pub fn cli_error(&self, arguments: &[&str]) -> String {
        let ran = self.cli(arguments);
        assert_eq!(ran.code, Some(1), "{arguments:?}: {ran:?}");
        ran.stderr
    }

    /// Starts the service without waiting for it.
    pub fn spawn(&mut self) {
        assert!(self.child.is_none(), "already started");
        let _ = fs::write(self.home().join("state/lock"), "");
        let log = File::options().create(true).append(true).open(self.root().join("log")).unwrap();
        self.child = Some(self.command(&["run"]).stderr(log).spawn().unwrap());
    }

    /// Starts the service and waits until it listens.
    #[track_caller]
    pub fn launch(&mut self) {
        self.spawn();
        self.await_listening();
    }

    #[track_caller]
    pub fn await_listening(&self) {
        eventually("the bridge to listen", || self.announced_port());
    }

    /// Starts the service and waits until every actor is healthy.
    #[track_caller]
    pub fn start(&mut self) {
        self.launch();
        self.await_ready();
    }

    #[track_caller]
    pub fn await_ready(&self) {
        eventually("the bridge to be ready", || (self.request("/ready", None, &[]).0 == 200).then_some(()));
    }

    #[track_caller]
    pub fn restart(&mut self) {
        self.stop();
        self.start();
    }

    pub fn pid(&self) -> u32 {
        self.child.as_ref().expect("a running bridge").id()
    }

    #[track_caller]
    pub fn codex_pid(&self) -> u32 {
        eventually("Codex to run", || process::descendants(self.pid()).first().map(|(pid, _)| *pid))
    }

    #[track_caller]
    pub fn await_exit(&mut self) -> ExitStatus {
        let status = eventually("the bridge to exit", || self.child.as_mut().unwrap().try_wait().unwrap());
        self.child = None;
        status
    }

    /// SIGTERM, after which the bridge must exit cleanly.
    #[track_caller]
    pub fn stop(&mut self) {
        process::signal(self.pid(), Signal::TERM);
        assert!(self.await_exit().success());
    }

    pub fn kill(&mut self) {
        process::signal(self.pid(), Signal::KILL);
        self.await_exit();
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.root().join("log")).unwrap_or_default()
    }

    fn announced_port(&self) -> Option<u16> {
        fs::read_to_string(self.home().join("state/lock")).ok()?.trim().parse().ok()
    }

    pub fn port(&self) -> u16 {
        self.announced_port().expect("a listening bridge")
    }

    pub fn token(&self) -> String {
        fs::read_to_string(self.home().join("state/operator-token")).unwrap()
    }

    /// A GET or, with a body, a POST, without the token. An empty answer is `null`.
    #[track_caller]
    pub fn request(&self, path: &str, body: Option<&[u8]>, headers: &[(&str, &str)]) -> (u16, Value) {
        let config =
            ureq::Agent::config_builder().http_status_as_error(false).proxy(None).timeout_global(Some(PATIENCE));
        let request = ureq::http::Request::builder().uri(format!("http://127.0.0.1:{}{path}", self.port()));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let agent = ureq::Agent::from(config.build());
        let response = match body {
            Some(body) => agent.run(request.method("POST").body(body).unwrap()),
            None => agent.run(request.body(()).unwrap()),
        };
        let mut response = response.unwrap();
        let bytes = response.body_mut().with_config().limit(u64::MAX).read_to_vec().unwrap();
        (
            response.status().as_u16(),
            if bytes.is_empty() { Value::Null } else { serde_json::from_slice(&bytes).unwrap() },
        )
    }

    #[track_caller]
    pub fn operate(&self, path: &str, body: Option<&[u8]>) -> (u16, Value) {
        self.request(path, body, &[("authorization", &format!("Bearer {}", self.token()))])
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        let (status, body) = self.operate(path, None);
        assert_eq!(status, 200, "{path}: {body}");
        body
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: &Value) -> (u16, Value) {
        self.operate(path, Some(body.to_string().as_bytes()))
    }

    #[track_caller]
    pub fn confirm(&self, path: &str) -> (u16, Value) {
        self.post(path, &json!({ "confirm": true }))
    }

    #[track_caller]
    pub fn ask(&self, prompt: &str) -> String {
        let (status, body) = self.post("/ask", &json!({ "prompt": prompt }));
        assert_eq!(status, 200, "{body}");
        body["reply"].as_str().unwrap().to_owned()
    }

    /// Waits until the list at `path`, such as `/pending`, has `length` entries.
    #[track_caller]
    pub fn await_list(&self, path: &str, length: usize) -> Vec<Value> {
        let field = path.rsplit('/').next().unwrap();
        eventually(&format!("{length} under {path}"), || {
            self.get(path)[field].as_array().filter(|list| list.len() == length).cloned()
        })
    }

    /// Waits until the actor's health has `value` under `field`.
    #[track_caller]
    pub fn await_health(&self, actor: &str, field: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        let check = || Some(self.get(&format!("/health/actors/{actor}"))).filter(|health| health[field] == value);
        eventually(&format!("{actor} to have {field} {value}"), check)
    }
}

impl Drop for Bridge {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            // Codex would otherwise still be writing while its home is removed.
            let _ = child.try_wait().map(|exited| exited.is_none().then(|| process::signal(child.id(), Signal::TERM)));
            let _ = child.wait();
        }
        if std::thread::panicking() {
            eprintln!("--- the bridge's log ---\n{}", self.log());
        }
    }
}
