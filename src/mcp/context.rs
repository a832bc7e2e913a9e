//! The files that `codex_ask` puts before its prompt.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use rmcp::schemars::{self, JsonSchema};
use serde::Serialize;

use crate::render::fenced;
use crate::settings::Home;

pub const MAX_FILES: usize = 200;
const MAX_FILE_BYTES: usize = 64 << 10;

#[derive(Serialize, JsonSchema)]
pub struct ContextFile {
    path: String,
    status: Status,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Status {
    Included,
    Truncated,
    Missing,
    Binary,
    Unreadable,
}

impl ContextFile {
    /// The file's report, and its section of the prompt. Blocks.
    pub fn read(folder: &Path, path: String) -> (Self, String) {
        let (status, text) = match head(&folder.join(Home::expand(&path))) {
            Ok(bytes) => decode(&bytes),
            Err(error) if error.kind() == io::ErrorKind::NotFound => (Status::Missing, None),
            Err(_) => (Status::Unreadable, None),
        };
        let file = Self { path, status };
        let heading = file.warning().unwrap_or_else(|| format!("Context file {:?}:", file.path));
        let section = [Some(heading), text.map(|text| fenced("", &text))].into_iter().flatten().collect::<Vec<_>>();
        (file, section.join("\n"))
    }

    pub fn warning(&self) -> Option<String> {
        let what = match self.status {
            Status::Included => return None,
            Status::Truncated => "was cut at 64 KiB",
            Status::Missing => "is missing, and was left out",
            Status::Binary => "is binary or not UTF-8, and was left out",
            Status::Unreadable => "is not a file that can be read, and was left out",
        };
        Some(format!("Context file {:?} {what}.", self.path))
    }
}

fn head(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a named pipe would hang.
    if !path.metadata()?.is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn decode(bytes: &[u8]) -> (Status, Option<String>) {
    let is_cut = bytes.len() > MAX_FILE_BYTES;
    let kept = &bytes[..bytes.len().min(MAX_FILE_BYTES)];
    let text = match str::from_utf8(kept) {
        // The cut fell inside a character.
        Err(error) if is_cut && error.error_len().is_none() => str::from_utf8(&kept[..error.valid_up_to()]),
        text => text,
    };
    match text {
        Ok(text) if !text.contains('\0') => {
            let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
            (if is_cut { Status::Truncated } else { Status::Included }, Some(text))
        }
        _ => (Status::Binary, None),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn text_is_never_taken_for_binary_wherever_it_is_cut(short_by in 0..12usize, tail in "[aé€🚀]{0,6}") {
            let whole = "x".repeat(MAX_FILE_BYTES - short_by) + &tail;
            let (status, text) = decode(whole.as_bytes());
            prop_assert_eq!(status, if whole.len() > MAX_FILE_BYTES { Status::Truncated } else { Status::Included });
            prop_assert!(text.unwrap() == whole[..whole.floor_char_boundary(MAX_FILE_BYTES)]);
        }
    }
}
