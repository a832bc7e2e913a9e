//! A time in which pushes were lost. What is pushed after it waits until history has filled it, so that
//! the owner's messages keep their order.

use std::cell::Cell;
use std::time::Duration;

use tokio::sync::{Mutex, MutexGuard, watch};
use tokio::time::timeout;

/// Ten seconds in all. Counted, not timed, so that a frozen process loses none of them.
const WAITS: usize = 40;
const WAIT: Duration = Duration::from_millis(250);

/// Open at first, since the bridge was away.
#[derive(Default)]
pub struct Gap {
    is_filled: watch::Sender<bool>,
    openings: Cell<u64>,
    line: Mutex<()>,
}

impl Gap {
    pub fn open(&self) {
        self.openings.update(|count| count + 1);
        self.is_filled.send_replace(false);
    }

    /// A reading of history fills only a gap that opened before it began.
    pub async fn fill_by<T, E>(&self, reading: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        let openings = self.openings.get();
        let read = reading.await;
        if read.is_ok() && self.openings.get() == openings {
            self.is_filled.send_replace(true);
        }
        read
    }

    /// A push holds this until it is admitted. If history stays unreadable, late is better than never.
    pub async fn turn(&self) -> MutexGuard<'_, ()> {
        let (turn, mut is_filled) = (self.line.lock().await, self.is_filled.subscribe());
        for _ in 0..WAITS {
            if timeout(WAIT, is_filled.wait_for(|is_filled| *is_filled)).await.is_ok() {
                return turn;
            }
        }
        self.is_filled.send_replace(true);
        turn
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[actix_web::test]
    async fn only_a_good_reading_that_began_after_it_fills_a_gap() {
        let gap = Gap::default();
        let _ = gap.fill_by(async { Err::<(), ()>(()) }).await;
        assert!(gap.turn().now_or_never().is_none());
        let _ = gap
            .fill_by(async {
                gap.open();
                Ok::<_, ()>(())
            })
            .await;
        assert!(gap.turn().now_or_never().is_none());
        let _ = gap.fill_by(async { Ok::<_, ()>(()) }).await;
        assert!(gap.turn().now_or_never().is_some());
    }

    #[actix_web::test]
    async fn unreadable_history_delays_only_the_first_push() {
        let gap = Gap::default();
        drop(gap.turn().await);
        assert!(gap.turn().now_or_never().is_some());
    }
}
