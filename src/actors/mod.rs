//! The service's actors. Rows in the store are the work; most messages only say "look again".

pub mod activity;
pub mod board;
pub mod health;
pub mod helpers;
pub mod inbox;
pub mod media;
pub mod notifications;
mod outbox;
pub mod pairing;
pub mod review;
mod session;
pub mod store;
mod supervision;
pub mod transports;
mod wiring;

use std::time::Duration;

use actix::{Actor, ActorFutureExt, Message, ResponseActFuture, fut};
pub use wiring::{Addresses, Service};

/// How soon an actor looks at its rows again after the store failed it.
const STORE_RETRY: Duration = Duration::from_millis(500);

/// There may be new rows for you.
pub struct Wake;

impl Message for Wake {
    type Result = ();
}

/// Take no new work, and answer once the work in hand is settled or recorded.
pub struct Drain;

impl Message for Drain {
    type Result = ();
}

/// A handler's answer, computed while the mailbox stays open. Unlike a detached future, it is
/// cancelled by a restart and its panic reaches the supervisor.
fn respond<A: Actor, T: 'static>(answer: impl Future<Output = T> + 'static) -> ResponseActFuture<A, T> {
    fut::wrap_future(answer).boxed_local()
}

/// Declares messages that are answered with a value or a problem.
macro_rules! answers_with {
    ($($message:ty => $value:ty),* $(,)?) => {$(
        impl actix::Message for $message {
            type Result = Result<$value, $crate::model::problem::Problem>;
        }
    )*};
}
use answers_with;
