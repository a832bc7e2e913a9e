//! The inbox actor: the one door through which the owner's events become rows.

mod asking;
mod commands;
mod operator;
mod triage;

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, AsyncContext, Context, Handler, Recipient, ResponseActFuture, fut};
use futures_util::future::LocalBoxFuture;
use tokio::sync::Mutex;

pub use self::asking::{Answer, Ask, AwaitAnswer};
pub use self::commands::Controls;
use self::commands::Lookups;
pub use self::operator::{Dismiss, IsPaused, ListApprovals, ListAttention, Respond, Retry};
use self::triage::Triage;
use super::health::Health;
use super::store::{self, Store};
use super::supervision::supervised;
use super::{Drain, Wake, answers_with, respond};
use crate::fault;
use crate::model::message::Inbound;
use crate::model::problem::Problem;
use crate::settings::AuditSettings;

const HOUSEKEEPING: Duration = Duration::from_secs(3600);

pub struct Inbox {
    pub store: Store,
    /// Woken, in this order, after anything is admitted or decided.
    pub peers: Vec<Recipient<Wake>>,
    pub controls: Arc<Controls>,
    pub audit: AuditSettings,
    pub health: Health,
    /// Keeps a message from overtaking a command that is still reading its files.
    pub admitting: Rc<Mutex<()>>,
    pub draining: bool,
}

/// Events from a transport. `Ok` means that they are on disk and may be acknowledged.
pub struct Admit {
    /// Names the provider account, whose first start divides history from new messages.
    pub account: String,
    pub messages: Vec<Inbound>,
    /// The provider holds nothing older than these.
    pub caught_up: bool,
    /// Where to resume reading, stored in the same transaction.
    pub cursor: Option<String>,
}

answers_with!(Admit => ());

type Response<T> = ResponseActFuture<Inbox, Result<T, Problem>>;

impl Actor for Inbox {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Self::Context) {
        self.health.ready();
        // A panic may have come between a commit and its wake-up.
        wake(&self.peers);
        let (store, audit) = (self.store.clone(), self.audit);
        context.spawn(fut::wrap_future(async move {
            loop {
                // The store reports its own failures, and the next round tries again.
                let _ = store.transact(move |db| db.forget_finished().and_then(|()| db.trim_audit(audit))).await;
                tokio::time::sleep(HOUSEKEEPING).await;
            }
        }));
    }
}

supervised!(Inbox);

fn wake(peers: &[Recipient<Wake>]) {
    peers.iter().for_each(|peer| peer.do_send(Wake));
}

fn no_such_message() -> Problem {
    Problem::new(
        "not_found",
        "There is no message with that key.",
        "`codex-bridge inbox` lists those that need attention.",
    )
}

impl Inbox {
    /// The one way in. What its commands need from files is read first, so that the store never waits for that.
    fn admit(
        &self,
        messages: Vec<Inbound>,
        work: impl FnOnce(&Triage<'_>, &[Inbound]) -> store::Result<()> + Send + 'static,
    ) -> LocalBoxFuture<'static, Result<(), Problem>> {
        let (store, peers, busy) = (self.store.clone(), self.peers.clone(), self.health.busy());
        let (controls, admitting, is_draining) = (self.controls.clone(), self.admitting.clone(), self.draining);
        Box::pin(async move {
            if is_draining {
                return Err(Problem::new(
                    "shutting_down",
                    "The bridge is shutting down.",
                    "Try again once it is back.",
                ));
            }
            let _in_order = admitting.lock().await;
            let lookups = Lookups::for_commands_in(&messages, &controls).await;
            store.transact(move |db| work(&Triage { db, controls: &controls, lookups: &lookups }, &messages)).await?;
            wake(&peers);
            drop(busy);
            Ok(())
        })
    }
}

impl Handler<Admit> for Inbox {
    type Result = Response<()>;

    fn handle(&mut self, Admit { account, messages, caught_up, cursor }: Admit, _: &mut Self::Context) -> Self::Result {
        if !messages.is_empty() {
            fault::point("inbox.before_admit");
        }
        respond(self.admit(messages, move |triage, messages| {
            triage.admit_batch(&account, messages)?;
            cursor.iter().try_for_each(|cursor| triage.db.save_cursor(&account, cursor))?;
            if caught_up { triage.db.mark_caught_up(&account) } else { Ok(()) }
        }))
    }
}

impl Handler<Drain> for Inbox {
    type Result = ();

    fn handle(&mut self, _: Drain, _: &mut Self::Context) {
        self.draining = true;
    }
}
