//! The layout of the home, and the lock that allows one service in it.

use std::fs::{File, TryLockError};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use secrecy::SecretString;

use super::private::{self, Flaw};
use crate::model::ids::random_hex;
use crate::model::problem::Problem;

/// A client holds the lock for an instant to see whether the service runs.
const LOCK_TRIES: u32 = 20;
const LOCK_RETRY: Duration = Duration::from_millis(10);
const SHORTEST_TOKEN: usize = 16;
const DEFAULT_ROOT: &str = "~/.codex-bridge";

#[derive(Clone, Debug)]
pub struct Home(PathBuf);

/// Proof that this process is the home's one service. The kernel releases the lock when the
/// process ends, however it ends.
pub struct Instance {
    lock: File,
    pub operator_token: SecretString,
    pub view_token: SecretString,
}

impl Home {
    pub fn at(root: PathBuf) -> Self {
        // Without its trailing slash, a symlink is seen as one.
        Self(root.components().collect())
    }

    pub fn from_env() -> Result<Self, Problem> {
        let chosen = std::env::var_os("CODEX_BRIDGE_HOME").filter(|path| !path.is_empty());
        let root = expand_tilde(chosen.as_ref().map_or(Path::new(DEFAULT_ROOT), Path::new));
        std::path::absolute(&root).map(Self::at).map_err(|error| Flaw::from(error).problem(&root))
    }

    pub fn root(&self) -> &Path {
        &self.0
    }

    pub fn is_default(&self) -> bool {
        self.0 == Self::expand(DEFAULT_ROOT)
    }

    pub fn config(&self) -> PathBuf {
        self.0.join("config.toml")
    }

    pub fn authority(&self) -> PathBuf {
        self.0.join("authority")
    }

    pub fn workspace(&self) -> PathBuf {
        self.0.join("workspace")
    }

    pub fn state(&self) -> PathBuf {
        self.0.join("state")
    }

    pub fn database(&self) -> PathBuf {
        self.state().join("bridge.sqlite")
    }

    /// The managed folder: incoming files land here, and the operator may send from here.
    pub fn attachments(&self) -> PathBuf {
        self.state().join("attachments")
    }

    pub fn generated_images(&self) -> PathBuf {
        self.state().join("generated-images")
    }

    pub fn link_cards(&self) -> PathBuf {
        self.state().join("link-cards")
    }

    pub fn codex_home() -> PathBuf {
        let chosen = std::env::var_os("CODEX_HOME").and_then(|path| std::path::absolute(path).ok());
        chosen.unwrap_or_else(|| expand_tilde(Path::new("~/.codex")))
    }

    fn lock_file(&self) -> PathBuf {
        self.state().join("lock")
    }

    fn token_file(&self) -> PathBuf {
        self.state().join("operator-token")
    }

    /// A path from the settings: `~` is the user's folder, and a relative one starts at the home.
    pub fn resolve(&self, path: &str) -> PathBuf {
        self.0.join(expand_tilde(Path::new(path)))
    }

    /// A path in which `~` is the user's folder.
    pub fn expand(path: &str) -> PathBuf {
        expand_tilde(Path::new(path))
    }

    pub fn check(&self) -> Result<(), Problem> {
        private::check_folder(&self.0).map_err(|flaw| flaw.problem(&self.0))
    }

    pub fn create(&self) -> Result<(), Problem> {
        private::ensure_folder(&self.0).map_err(|flaw| flaw.problem(&self.0))
    }

    /// Creates or repairs what the bridge itself owns.
    pub fn prepare_state(&self) -> Result<(), Problem> {
        private::repair_tree(&self.state())?;
        for folder in [self.attachments(), self.generated_images(), self.link_cards()] {
            private::ensure_folder(&folder).map_err(|flaw| flaw.problem(&folder))?;
        }
        std::fs::create_dir_all(self.workspace()).map_err(|error| Flaw::from(error).problem(&self.workspace()))?;
        let token = self.token_file();
        private::write_new(&token, &random_hex::<32>()).map_err(|flaw| flaw.problem(&token))?;
        Ok(())
    }

    pub fn claim(&self) -> Result<Instance, Problem> {
        let lock = self.lock()?;
        self.prepare_state()?;
        Ok(Instance { lock, operator_token: self.operator_token()?, view_token: self.view_token()? })
    }

    /// Keeps any service out while the file is open, however damaged the rest of the home is.
    pub fn lock(&self) -> Result<File, Problem> {
        private::ensure_folder(&self.state()).map_err(|flaw| flaw.problem(&self.state()))?;
        let path = self.lock_file();
        let lock = private::open_or_create(&path).map_err(|flaw| flaw.problem(&path))?;
        for _ in 0..LOCK_TRIES {
            match lock.try_lock() {
                Ok(()) => {
                    lock.set_len(0).map_err(|error| Flaw::from(error).problem(&path))?;
                    return Ok(lock);
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_RETRY),
                Err(TryLockError::Error(error)) => return Err(Flaw::from(error).problem(&path)),
            }
        }
        Err(Problem::new(
            "already_running",
            format!("Another codex-bridge is already running in {}.", self.0.display()),
            "Stop it first, or set CODEX_BRIDGE_HOME to another folder.",
        ))
    }

    /// The port of the running service. A client that asked the settings instead could hand the
    /// token to whatever else listens there.
    pub fn running_port(&self) -> Option<u16> {
        let lock = File::open(self.lock_file()).ok()?;
        let is_held = matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock));
        is_held.then(|| private::text_of(lock, 16).ok()?.trim().parse().ok())?
    }

    pub fn operator_token(&self) -> Result<SecretString, Problem> {
        read_token(&self.token_file())
    }

    /// Those that exist, for masking.
    pub fn tokens(&self) -> Vec<SecretString> {
        [self.token_file(), self.view_token_file()].iter().filter_map(|path| read_token(path).ok()).collect()
    }

    fn view_token_file(&self) -> PathBuf {
        self.state().join("view-token")
    }

    /// Opens the activity view and nothing else. It is made on first use, and then lasts, since
    /// OBS keeps it in an address.
    pub fn view_token(&self) -> Result<SecretString, Problem> {
        let path = self.view_token_file();
        private::ensure_folder(&self.state()).map_err(|flaw| flaw.problem(&self.state()))?;
        private::write_new(&path, &random_hex::<16>()).map_err(|flaw| flaw.problem(&path))?;
        read_token(&path)
    }
}

fn read_token(path: &Path) -> Result<SecretString, Problem> {
    let text = private::read_text(path, 1024).map_err(|flaw| flaw.problem(path))?;
    let token = text.trim();
    if token.len() < SHORTEST_TOKEN || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Problem::new(
            "private_file",
            format!("{} does not hold a token of at least {SHORTEST_TOKEN} ASCII characters.", path.display()),
            format!("Run `rm {}`; the service makes a new one when it starts.", private::shell_word(path)),
        ));
    }
    Ok(token.into())
}

impl Instance {
    pub fn announce_port(&self, port: u16) -> std::io::Result<()> {
        self.lock.write_all_at(format!("{port}\n").as_bytes(), 0)
    }
}

pub fn expand_tilde(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(user_home)) => user_home.join(rest),
        _ => path.to_owned(),
    }
}
