//! Images that Codex generated, as files.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;

use crate::model::ids::random_hex;
use crate::model::turn::TurnItem;

const MAX_NAME_CHARS: usize = 100;

/// The fields that app-server and both rollout dialects have in common.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct GeneratedImage {
    #[serde(alias = "call_id")]
    pub id: String,
    #[serde(alias = "savedPath")]
    pub saved_path: Option<PathBuf>,
    /// The image as base64; empty if the generation failed.
    pub result: Option<String>,
}

impl GeneratedImage {
    /// Codex's own file or, if that is missing, a copy in `folder`. `None` if no image was made.
    /// This blocks.
    pub fn into_item(self, folder: &Path) -> Option<TurnItem> {
        if let Some(saved) = self.saved_path.as_ref().filter(|path| path.is_file()) {
            return Some(TurnItem::Image(saved.clone()));
        }
        let Some(encoded) = self.result.filter(|result| !result.is_empty()) else {
            // Whoever sends it then tells the owner that the file is gone.
            return self.saved_path.map(TurnItem::Image);
        };
        let path = folder.join(file_name(&self.id));
        if let Err(error) = decode_into(&path, &encoded) {
            log::warn!("a generated image cannot be saved: {error}");
        }
        Some(TurnItem::Image(path))
    }
}

fn file_name(id: &str) -> String {
    let safe = id.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' });
    format!("image-{}.png", safe.take(MAX_NAME_CHARS).collect::<String>())
}

/// Renamed when whole, since the same image may be on its way to the chat already.
fn decode_into(path: &Path, encoded: &str) -> io::Result<()> {
    let bytes = BASE64_STANDARD.decode(encoded.trim()).map_err(io::Error::other)?;
    let draft = path.with_extension(random_hex::<4>());
    OpenOptions::new().write(true).create_new(true).mode(0o600).open(&draft)?.write_all(&bytes)?;
    std::fs::rename(draft, path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codexs_file_is_preferred_and_a_missing_one_is_decoded_under_a_safe_name() {
        let folder = tempfile::tempdir().unwrap();
        let saved = folder.path().join("saved.png");
        let image =
            GeneratedImage { id: "../é/x".into(), saved_path: Some(saved.clone()), result: Some("aGk=".into()) };
        let copy = folder.path().join("image-_____x.png");
        assert_eq!(image.clone().into_item(folder.path()), Some(TurnItem::Image(copy.clone())));
        assert_eq!(std::fs::read(copy).unwrap(), b"hi");

        std::fs::write(&saved, "png").unwrap();
        assert_eq!(image.into_item(folder.path()), Some(TurnItem::Image(saved)));
        let failed = GeneratedImage { id: "x".into(), saved_path: None, result: Some(String::new()) };
        assert_eq!(failed.into_item(folder.path()), None);
    }
}
