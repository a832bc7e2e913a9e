//! Restarts an actor after a panic, keeping its address and its queued messages.
//!
//! actix's own `Supervisor` does not survive a panic.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use actix::{Addr, AsyncContext, Context, Handler, MailboxError, Supervised};
use futures_util::FutureExt;

use super::health::{Health, Monitored, Ping};
use crate::model::backoff;
use crate::model::problem::Problem;

const FIRST_RESTART: Duration = Duration::from_millis(20);
const SLOWEST_RESTART: Duration = Duration::from_secs(1);

/// Makes an actor restartable and pingable. A restart cancels the actor's futures and calls
/// `started` again, which must rebuild any state from the store.
macro_rules! supervised {
    ($actor:ty) => {
        impl actix::Supervised for $actor {}

        impl actix::Handler<$crate::actors::health::Ping> for $actor {
            type Result = ();

            fn handle(&mut self, _: $crate::actors::health::Ping, _: &mut Self::Context) {}
        }
    };
}
pub(crate) use supervised;

/// An actor's address and health, which its peers can hold before it exists.
pub struct Seat<A: Supervised<Context = Context<A>>> {
    context: Context<A>,
    pub address: Addr<A>,
    pub health: Health,
}

impl<A: Supervised<Context = Context<A>> + Handler<Ping>> Seat<A> {
    pub fn new(health: Health) -> Self {
        let context = Context::new();
        Self { address: context.address(), context, health }
    }

    pub fn monitored(&self) -> Monitored {
        Monitored { health: self.health.clone(), mailbox: self.address.clone().recipient() }
    }

    /// The one way in which an actor starts.
    pub fn fill(self, actor: impl FnOnce(Health) -> A) {
        let Self { context, health, .. } = self;
        let mut running = context.into_future(actor(health.clone()));
        actix::spawn(async move {
            while let Err(panic) = AssertUnwindSafe(&mut running).catch_unwind().await {
                let earlier_panics = health.restarted(&describe_panic(&*panic));
                if !running.restart() {
                    return;
                }
                tokio::time::sleep(backoff(FIRST_RESTART, SLOWEST_RESTART, earlier_panics)).await;
            }
        });
    }
}

pub fn describe_panic(panic: &(dyn Any + Send)) -> Problem {
    let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
    Problem::new(
        "panic",
        format!("It panicked and was restarted: {}.", text.unwrap_or("no message")),
        "Please report this as a bug.",
    )
}

impl From<MailboxError> for Problem {
    fn from(_: MailboxError) -> Self {
        Self::new(
            "actor_restarted",
            "Part of the bridge restarted during the request.",
            "Check whether it took effect, then try again.",
        )
    }
}
