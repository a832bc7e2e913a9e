//! Server-sent events.

use std::convert::Infallible;
use std::time::Duration;

use actix_web::HttpResponse;
use bytes::Bytes;
use futures_util::stream;

/// Lets a page tell a quiet stream from a dead one.
const HEARTBEAT: Duration = Duration::from_secs(15);

/// `next` is called only when the client can take more. It must be safe to cancel.
pub fn respond<S: 'static>(source: S, next: impl AsyncFn(&mut S) -> Option<Bytes> + 'static) -> HttpResponse {
    let parts = stream::unfold((source, next), |(mut source, next)| async move {
        let part = tokio::time::timeout(HEARTBEAT, next(&mut source)).await;
        Some((Ok::<_, Infallible>(part.unwrap_or(Some(Bytes::from_static(b": heartbeat\n\n")))?), (source, next)))
    });
    HttpResponse::Ok().content_type("text/event-stream").streaming(parts)
}
