//! Files on their way to or from a page. Each is whole in memory, so only a few go at once.

use std::io;
use std::rc::Rc;
use std::time::Duration;

use actix_web::HttpResponse;
use actix_web::body::SizedStream;
use bytes::Bytes;
use futures_util::stream;
use tokio::sync::{Semaphore, SemaphorePermit, mpsc, oneshot};
use tokio::time::timeout;

use crate::model::problem::Problem;

const PLACES: usize = 4;
const PIECE_BYTES: usize = 64 << 10;
/// A player stops reading once its buffer is full, which is harmless while there is a place for others.
const STALL: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Transfers(Rc<Semaphore>);

impl Default for Transfers {
    fn default() -> Self {
        Self(Rc::new(Semaphore::new(PLACES)))
    }
}

impl Transfers {
    /// It waits, since a browser never asks again for a picture that was refused.
    pub async fn place(&self) -> SemaphorePermit<'_> {
        self.0.acquire().await.expect("it is never closed")
    }

    /// `load` gives the file's type and its bytes.
    pub async fn download(
        &self,
        load: impl Future<Output = Result<(&'static str, Bytes), Problem>> + 'static,
    ) -> Result<HttpResponse, Problem> {
        let (transfers, (mut announce, announced), (pieces, mut arriving)) =
            (self.clone(), oneshot::channel(), mpsc::channel(1));
        // On its own, since a read goes on after its client has left, and a stalled response is not polled.
        actix::spawn(async move {
            let _place = tokio::select! {
                biased;
                () = announce.closed() => return,
                place = transfers.place() => place,
            };
            let file = load.await;
            let _ = announce.send(file.clone().map(|(mime, bytes)| (mime, bytes.len())));
            if let Ok((_, bytes)) = file {
                transfers.feed(&bytes, pieces).await;
            }
        });
        let (mime, length) = announced.await.map_err(|_| Problem::from(actix::MailboxError::Closed))??;
        let mut unsent = length;
        let body = stream::poll_fn(move |context| {
            arriving.poll_recv(context).map(|piece| match piece {
                Some(piece) => {
                    unsent -= piece.len();
                    Some(Ok(piece))
                }
                None => (unsent > 0).then(|| Err(io::Error::other("a stalled download made way"))),
            })
        });
        Ok(HttpResponse::Ok().content_type(mime).body(SizedStream::new(length as u64, body)))
    }

    /// The pieces are copies, so that none keeps the whole file alive.
    async fn feed(&self, bytes: &[u8], pieces: mpsc::Sender<Bytes>) {
        for piece in bytes.chunks(PIECE_BYTES) {
            loop {
                match timeout(STALL, pieces.reserve()).await {
                    Ok(Ok(room)) => break room.send(Bytes::copy_from_slice(piece)),
                    Err(_stalled) if self.0.available_permits() > 0 => {}
                    _ => return,
                }
            }
        }
    }
}
