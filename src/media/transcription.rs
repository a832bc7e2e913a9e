//! Speech to text, through an OpenAI-compatible endpoint.

use std::time::Duration;

use secrecy::ExposeSecret;
use serde::Deserialize;

use crate::model::media::{FetchError, LoadedFile};
use crate::model::problem::Problem;
use crate::net::{self, CallError, Multipart};
use crate::settings::media::TranscriptionSettings;

const DEADLINE: Duration = Duration::from_secs(120);
const MAX_TRANSCRIPT_BYTES: usize = 256 << 10;

pub struct Transcriber {
    client: awc::Client,
    settings: TranscriptionSettings,
}

fn failed(cause: impl std::fmt::Display) -> Problem {
    Problem::new(
        "transcription_failed",
        format!("Its transcription failed: {cause}."),
        "Check the `[transcription]` settings.",
    )
}

impl Transcriber {
    pub fn new(settings: &TranscriptionSettings) -> Result<Self, Problem> {
        Ok(Self { client: net::client()?, settings: settings.clone() })
    }

    pub async fn transcribe(&self, audio: &LoadedFile) -> Result<String, FetchError> {
        #[derive(Deserialize)]
        struct Transcript {
            text: String,
        }
        let TranscriptionSettings { api_base, api_key, model } = &self.settings;
        let request = self.client.post(format!("{api_base}/audio/transcriptions"));
        let request = api_key.iter().fold(request, |request, key| request.bearer_auth(key.expose_secret()));
        let form = Multipart::default().text("model", model).file("file", audio);
        // Only what certainly cost nothing is tried again.
        let response = net::finish(form.send(request), DEADLINE).await.map_err(|error| match error {
            CallError::NotSent(cause) => FetchError::Later(failed(cause)),
            CallError::Uncertain(cause) => FetchError::Never(failed(cause)),
        })?;
        match (response.status.as_u16(), serde_json::from_slice(&response.body)) {
            (429, _) => Err(FetchError::Later(failed("the service limits requests"))),
            (200, Ok(Transcript { text })) if text.len() > MAX_TRANSCRIPT_BYTES => {
                Err(FetchError::Never(failed("it is too long")))
            }
            (200, Ok(Transcript { text })) if !text.trim().is_empty() => Ok(text.trim().to_owned()),
            (200, _) => {
                Err(FetchError::Never(Problem::new("no_speech", "No words were heard in it.", "Send it again.")))
            }
            // The body of an error can quote part of the key.
            _ => Err(FetchError::Never(failed(format!("HTTP {}", response.status)))),
        }
    }
}
