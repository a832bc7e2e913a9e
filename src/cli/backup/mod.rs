//! The whole home as one file, and back.

mod pack;
mod unpack;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Outcome;
use super::output::{Output, indented, local_time};
use crate::model::problem::Problem;
use crate::settings::Home;

/// A backup is a tar archive under zstd: this file first, and then the home as the folder `home`.
const MANIFEST: &str = "backup.json";
const HOME: &str = "home";
const MAX_BYTES: u64 = 64 << 30;

#[derive(Serialize, Deserialize)]
struct Manifest {
    version: String,
    made_at: Timestamp,
    home: String,
}

fn stamp() -> String {
    Timestamp::now().strftime("%Y%m%dT%H%M%SZ").to_string()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

#[derive(clap::Args)]
pub struct BackupArgs {
    /// The new file, or a folder in which to make one named after the time
    #[arg(default_value = ".")]
    target: PathBuf,
}

impl BackupArgs {
    pub async fn run(self, home: &Home, output: Output) -> Outcome {
        let is_folder = self.target.is_dir();
        if !is_folder && self.target.as_os_str().as_encoded_bytes().ends_with(b"/") {
            let message = format!("{} is not a folder.", self.target.display());
            return Err(Problem::new("not_found", message, "Create the folder first, or name a file."));
        }
        let file = if is_folder { self.target.join(format!("codex-bridge-{}.tar.zst", stamp())) } else { self.target };
        let (home, name) = (home.clone(), file.display().to_string());
        let packed = output.waiting("Backing up", crate::blocking(move || pack::pack(&home, &file))).await?;
        let pack::Packed { files, bytes, warnings } = packed;
        let value = json!({ "ok": true, "file": name, "files": files, "bytes": bytes, "warnings": warnings });
        output.show(&value, |_: &Value| {
            let size = bytes as f64 / f64::from(1 << 20);
            let said = format!("Wrote {name}: {files} files, {size:.1} MiB. It holds your secrets, unencrypted.");
            [said, indented(&warnings.join("\n"))].join("\n").trim_end().to_owned()
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// A file that `backup` wrote
    file: PathBuf,
    /// If there is a home already, move it aside
    #[arg(long)]
    replace: bool,
}

impl RestoreArgs {
    pub async fn run(self, home: &Home, output: Output) -> Outcome {
        let (root, home) = (home.root().display().to_string(), home.clone());
        let work = crate::blocking(move || unpack::restore(&home, &self.file, self.replace));
        let (Manifest { made_at, home: origin, .. }, earlier) = output.waiting("Restoring", work).await?;
        let earlier = earlier.map(|earlier| earlier.display().to_string());
        output.show(
            &json!({ "ok": true, "home": root, "made_at": made_at, "earlier_home": earlier }),
            |_: &Value| {
                let mut lines = vec![format!("Restored {root} as it was at {}.", local_time(made_at))];
                lines.extend(earlier.iter().map(|earlier| format!("The home that was there is now {earlier}.")));
                if origin != root {
                    lines.push(format!("It was {origin}: check the paths in config.toml, and never run both."));
                }
                lines.push(
                    "Start the service. Messages that may have run since then wait in `codex-bridge inbox`.".into(),
                );
                lines.join("\n")
            },
        )?;
        Ok(ExitCode::SUCCESS)
    }
}
