//! A response body, streamed into a private file under a cap.

use std::path::Path;
use std::time::Duration;

use awc::ClientResponse;
use awc::error::SendRequestError;
use awc::http::StatusCode;
use awc::http::header::CONTENT_LENGTH;
use futures_util::StreamExt;
use tokio::io::AsyncWriteExt;

use crate::model::media::{FetchError, MAX_FILE_BYTES};
use crate::model::problem::Problem;

const DEADLINE: Duration = Duration::from_secs(120);

fn failed(cause: impl std::fmt::Display) -> Problem {
    Problem::new("download_failed", format!("Its download failed: {cause}."), "Send it again.")
}

fn later(cause: impl std::fmt::Display) -> FetchError {
    FetchError::Later(failed(cause))
}

/// `into` is created or emptied. After a failure, the caller removes it.
pub async fn download(
    request: impl Future<Output = Result<ClientResponse, SendRequestError>>,
    into: &Path,
) -> Result<(), FetchError> {
    let transfer = async {
        let mut response = request.await.map_err(later)?;
        let status = response.status();
        if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
            return Err(later(format!("HTTP {status}")));
        } else if !status.is_success() {
            return Err(FetchError::Never(failed(format!("HTTP {status}"))));
        }
        let declared =
            response.headers().get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<u64>().ok());
        if declared > Some(MAX_FILE_BYTES) {
            return Err(FetchError::too_large(MAX_FILE_BYTES));
        }
        let mut options = tokio::fs::OpenOptions::new();
        let mut file = options.write(true).create(true).truncate(true).mode(0o600).open(into).await.map_err(later)?;
        let mut received = 0;
        while let Some(piece) = response.next().await {
            let piece = piece.map_err(later)?;
            received += piece.len() as u64;
            if received > MAX_FILE_BYTES {
                return Err(FetchError::too_large(MAX_FILE_BYTES));
            }
            file.write_all(&piece).await.map_err(later)?;
        }
        file.flush().await.map_err(later)?;
        file.sync_all().await.map_err(later)
    };
    let too_slow = |_| FetchError::Never(failed(format!("it took over {DEADLINE:?}")));
    tokio::time::timeout(DEADLINE, transfer).await.map_err(too_slow)?
}
