//! Bodies that have to be read before their sender is known.
//!
//! Only so many may be on their way, and a new one ends the oldest. Slow senders therefore hold
//! little memory and few sockets, and cannot keep out a provider, whose body comes at once.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use actix_web::web::{Bytes, Payload};
use tokio::sync::oneshot;

use super::guard::read_body;
use crate::model::problem::Problem;

const PLACES: usize = 32;

/// Oldest first. Dropping a sender ends its reading.
#[derive(Default)]
pub struct Lobby(Mutex<VecDeque<oneshot::Sender<()>>>);

impl Lobby {
    pub async fn read_body(&self, payload: Payload, max_bytes: usize) -> Result<Bytes, Problem> {
        tokio::select! {
            biased;
            body = read_body(payload, max_bytes) => body,
            _ = self.enter() => Err(Problem::new("crowded_out", "Too many bodies were on their way at once.", "Send it again.")),
        }
    }

    fn enter(&self) -> oneshot::Receiver<()> {
        let (place, crowded_out) = oneshot::channel();
        let mut places = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        places.retain(|place| !place.is_closed());
        if places.len() == PLACES {
            places.pop_front();
        }
        places.push_back(place);
        crowded_out
    }
}
