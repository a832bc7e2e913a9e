//! Hermes, the fastest other bridge, on the same Codex, model and fake Telegram.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use serde_json::json;
use testkit::bridge::Bridge;
use testkit::process::{self, Signal};
use testkit::telegram::{OWNER, TOKEN, Telegram};
use testkit::{codex, fetched};

use crate::Exchange;
use crate::contenders::{Contender, scratch, script, time_to_answer, time_to_poll};

pub fn binary() -> &'static Path {
    static BINARY: LazyLock<PathBuf> = LazyLock::new(|| fetched("fetch-hermes"));
    &BINARY
}

pub struct Hermes {
    child: Option<Child>,
    chat: Telegram,
    scratch: Bridge,
}

impl Default for Hermes {
    fn default() -> Self {
        let (chat, scratch) = (Telegram::lenient(), scratch());
        let config = json!({
            "model": {
                "default": "gpt-5.5",
                "provider": "custom",
                "base_url": format!("{}/v1", scratch.model.url()),
                "api_key": "fake",
                "api_mode": "codex_app_server",
                "context_length": 200_000,
            },
            "security": { "allow_lazy_installs": false, "tirith_enabled": false },
            "model_catalog": { "enabled": false },
            "platforms": { "telegram": { "enabled": true, "extra": { "base_url": format!("{}/bot", chat.url()) } } },
            // Otherwise it sends each answer twice.
            "display": { "interim_assistant_messages": false },
        });
        let home = scratch.root().join(".hermes");
        fs::create_dir(&home).unwrap();
        // JSON is YAML.
        fs::write(home.join("config.yaml"), config.to_string()).unwrap();
        Self { child: None, chat, scratch }
    }
}

impl Contender for Hermes {
    fn name(&self) -> &'static str {
        "Hermes: Telegram, polling"
    }

    fn start(&mut self) -> Duration {
        let path = format!("{}:{}", codex::binary().parent().unwrap().display(), std::env::var("PATH").unwrap());
        let log = File::create(self.scratch.root().join("log")).unwrap();
        let mut command = Command::new(binary());
        command.args(["gateway", "run"]).current_dir(self.scratch.workspace()).env_clear().env("PATH", path);
        command.env("HOME", self.scratch.root()).env("CODEX_HOME", self.scratch.codex_home());
        command.env("TELEGRAM_BOT_TOKEN", TOKEN).env("HERMES_TELEGRAM_DISABLE_FALLBACK_IPS", "1");
        command.env("TELEGRAM_ALLOWED_USERS", OWNER.to_string()).env("TELEGRAM_HOME_CHANNEL", OWNER.to_string());
        command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        time_to_poll(&self.chat, || self.child = Some(command.spawn().unwrap()))
    }

    fn stop(&mut self) {
        if let Some(mut child) = self.child.take() {
            process::signal(child.id(), Signal::TERM);
            child.wait().unwrap();
        }
    }

    fn pid(&self) -> u32 {
        self.child.as_ref().unwrap().id()
    }

    fn round_trip(&mut self, exchange: &Exchange) -> Duration {
        script(&self.scratch, exchange);
        time_to_answer(&self.chat, exchange, |update| self.chat.deliver([update]))
    }
}

impl Drop for Hermes {
    fn drop(&mut self) {
        self.stop();
    }
}
