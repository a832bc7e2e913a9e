//! Everything around the bridge that tests, the benchmark and the demo need: a scripted model for
//! the real Codex, strict fake providers, and a harness for the built binary. All on loopback.

pub mod activity;
pub mod app;
pub mod bluebubbles;
pub mod bridge;
#[cfg(target_os = "linux")]
pub mod clock;
pub mod codex;
pub mod contract;
pub mod fake;
pub mod files;
pub mod flood;
pub mod forest;
pub mod history;
pub mod hostile;
pub mod mcp;
pub mod model;
pub mod page;
pub mod process;
pub mod providers;
pub mod python;
pub mod sendblue;
pub mod server;
pub mod service_manager;
pub mod slack;
pub mod teams;
pub mod telegram;
pub mod terminal;
#[cfg(target_os = "linux")]
pub mod usage;
pub mod whatsapp;

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

/// Generous, since it only bounds a test that is already failing.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `check` gives a value.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(Instant::now() < deadline, "timed out waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The path that one of the `scripts/fetch-*` prints once its tool is installed.
pub fn fetched(script: &str) -> std::path::PathBuf {
    let mut command = std::process::Command::new(codex::repository().join("scripts").join(script));
    let output = command.stderr(std::process::Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "a tool is missing: run scripts/{script}");
    String::from_utf8(output.stdout).unwrap().trim().into()
}

/// The path of one of this crate's examples, which `cargo test --workspace` builds.
pub fn example(name: &str) -> std::path::PathBuf {
    let path = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("examples").join(name);
    assert!(path.exists(), "{name} is missing: run `cargo build --workspace --examples`");
    path
}

pub fn unix_time() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().expect("a clock after 1970").as_secs().cast_signed()
}

/// A fake's state, on which both a test's thread and the fake's handlers can wait without polling.
#[derive(Default)]
pub struct Observed<T> {
    state: Mutex<T>,
    for_threads: Condvar,
    for_handlers: tokio::sync::Notify,
}

impl<T> Observed<T> {
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn change<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let result = change(&mut self.lock());
        self.for_threads.notify_all();
        self.for_handlers.notify_waiters();
        result
    }

    /// `None` once [`PATIENCE`] has run out.
    pub fn wait<R>(&self, mut check: impl FnMut(&T) -> Option<R>) -> Option<R> {
        let mut found = None;
        drop(self.for_threads.wait_timeout_while(self.lock(), PATIENCE, |state| {
            found = check(state);
            found.is_none()
        }));
        found
    }

    pub async fn until<R>(&self, mut check: impl FnMut(&T) -> Option<R>) -> R {
        loop {
            let changed = self.for_handlers.notified();
            if let Some(found) = check(&self.lock()) {
                return found;
            }
            changed.await;
        }
    }
}
