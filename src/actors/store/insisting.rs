//! Waiting out a store that fails, for work that has nowhere else to go.

use super::{Db, Result, Store};
use crate::actors::STORE_RETRY;

impl Store {
    /// Repeats `work` until it commits. The store reports its own failures meanwhile.
    pub async fn insist<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Db<'_>) -> Result<T> + Clone + Send + 'static,
    ) -> T {
        loop {
            match self.transact(work.clone()).await {
                Ok(value) => return value,
                Err(_) => tokio::time::sleep(STORE_RETRY).await,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;
    use crate::actors::health::Health;
    use crate::model::reply::Mode;
    use crate::settings::Secrets;

    #[actix_web::test]
    async fn work_that_fails_is_repeated_and_takes_effect_once() {
        let (folder, secrets) = (tempfile::tempdir().unwrap(), Secrets::default());
        let health = Health::new("store", &secrets, &Default::default());
        let store = Store::start(&folder.path().join("bridge.sqlite"), Mode::Full, secrets, health).unwrap();
        let tries = Arc::new(AtomicU32::new(0));
        let generation = store.insist(move |db| {
            db.begin_generation()?;
            if tries.fetch_add(1, Ordering::Relaxed) == 0 {
                Err(rusqlite::Error::InvalidQuery)
            } else {
                db.generation()
            }
        });
        assert_eq!(generation.await, 1);
    }
}
