//! Files on their way in and out.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::problem::Problem;

pub const MAX_FILE_BYTES: u64 = 25 << 20;

/// An attachment in the managed folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SavedFile {
    #[schema(value_type = String)]
    pub path: PathBuf,
    /// Taken from the content, never from the sender.
    pub mime: String,
}

/// The formats that models and chat apps show as pictures.
pub fn is_picture(mime: &str) -> bool {
    matches!(mime, "image/jpeg" | "image/png" | "image/gif" | "image/webp")
}

/// A file that a reply carries. Its source decides the folders from which it may be read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct OutgoingFile {
    pub source: FileSource,
    #[schema(value_type = String)]
    pub path: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileSource {
    Managed,
    Generated,
    LinkCard,
}

#[derive(Clone)]
pub struct LoadedFile {
    pub name: String,
    pub mime: &'static str,
    pub bytes: bytes::Bytes,
}

#[derive(Debug)]
pub enum FetchError {
    /// Worth another try.
    Later(Problem),
    Never(Problem),
}

impl FetchError {
    pub fn too_large(limit: u64) -> Self {
        Self::Never(Problem::new("too_large", format!("It is over {} MiB.", limit >> 20), "Send a smaller file."))
    }
}

impl From<FetchError> for Problem {
    fn from(error: FetchError) -> Self {
        let (FetchError::Later(problem) | FetchError::Never(problem)) = error;
        problem
    }
}
