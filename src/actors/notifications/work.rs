//! Taking the waiting events in order: judge, then commit the decision with its reply.

use std::rc::Rc;
use std::time::Duration;

use actix::Recipient;
use tokio::sync::Notify;
use tokio::time::sleep;

use super::Judge;
use crate::actors::health::Health;
use crate::actors::store::{Db, Result as StoreResult, Store};
use crate::actors::transports::TransportLink;
use crate::actors::{STORE_RETRY, Wake};
use crate::fault;
use crate::model::message::Conversation;
use crate::model::notification::Waiting;
use crate::model::problem::Problem;
use crate::settings::transports::TransportSettings;

/// An event whose judgement the bridge has failed to outlive this often may be the cause.
const MAX_ATTEMPTS: u32 = 3;
const LONG_WAIT: Duration = Duration::from_secs(3600);
const DESTINATION: &str = "destination";

pub struct NotificationParts {
    pub store: Store,
    pub judge: Judge,
    pub destinations: Destinations,
    pub review: Recipient<Wake>,
    pub health: Health,
    pub woken: Notify,
}

/// The transports that a notification may go to, each with its bound address if the settings tell it.
#[derive(Clone)]
pub struct Destinations(Vec<(&'static str, Option<String>)>);

impl Destinations {
    pub fn new(chosen: Option<&str>, links: &[TransportLink], settings: &TransportSettings) -> Result<Self, Problem> {
        let names = links.iter().map(TransportLink::name).filter(|name| chosen.is_none_or(|chosen| chosen == *name));
        let places: Vec<_> = names.map(|name| (name, settings.bound_address(name))).collect();
        if places.is_empty() {
            let fix = "Add a transport's section to config.toml, or correct `notifications.transport`.";
            return Err(Problem::new("invalid_setting", "Notifications have no transport to go to.", fix));
        }
        Ok(Self(places))
    }

    fn choose(&self, db: &Db<'_>) -> StoreResult<Option<Conversation>> {
        let last = db.last_written_in(&self.0.iter().map(|(name, _)| *name).collect::<Vec<_>>())?;
        let mut places = self.0.iter().filter(|(name, _)| last.as_ref().is_none_or(|last| last.transport == *name));
        let bound = places.find_map(|(name, address)| {
            Some(Conversation { transport: (*name).to_owned(), address: address.clone()? })
        });
        Ok(bound.or(last))
    }
}

impl NotificationParts {
    pub async fn keep_judging(self: Rc<Self>) {
        loop {
            match self.judge_next().await {
                Ok(true) => {}
                Ok(false) => self.woken.notified().await,
                Err(_) => sleep(STORE_RETRY).await,
            }
        }
    }

    /// False if no event waits.
    async fn judge_next(&self) -> Result<bool, Problem> {
        let (next, waiting) = self.store.transact(|db| Ok((db.next_event()?, db.waiting_event_count()?))).await?;
        self.health.set_backlog(waiting);
        let Some(event) = next else { return Ok(false) };
        self.until_paused_is(false).await?;
        let Some(to) = self.destination().await? else { return Ok(true) };
        let _busy = self.health.busy();
        let Waiting { id, attempts, .. } = event;
        let judged = if attempts < MAX_ATTEMPTS {
            self.store.transact(move |db| db.set_event_attempts(id, attempts + 1)).await?;
            fault::point("notifications.claimed");
            tokio::select! {
                judged = self.judge.judge(&event) => judged,
                paused = self.until_paused_is(true) => {
                    paused?;
                    return self.store.transact(move |db| db.set_event_attempts(id, attempts)).await.map(|()| true);
                }
            }
        } else {
            let message = format!("The bridge failed {MAX_ATTEMPTS} times while it was being judged.");
            Err(Problem::new("never_judged", message, "Check the bridge's log."))
        };
        if let Err(problem) = &judged {
            log::warn!("notification {id} goes out unjudged: {problem}");
        }
        fault::point("notifications.judged");
        self.store.transact(move |db| db.decide_event(&event, &judged, &to)).await?;
        fault::point("notifications.decided");
        self.review.do_send(Wake);
        Ok(true)
    }

    async fn until_paused_is(&self, wanted: bool) -> Result<(), Problem> {
        while self.store.watch(LONG_WAIT, |db| db.is_paused(), |is_paused| *is_paused == wanted).await? != wanted {}
        Ok(())
    }

    /// Waits a long while for one if there is none yet.
    async fn destination(&self) -> Result<Option<Conversation>, Problem> {
        let destinations = self.destinations.clone();
        let choose = move |db: &Db<'_>| destinations.choose(db);
        let is_known = |to: &Option<Conversation>| {
            if to.is_some() {
                self.health.clear(DESTINATION);
            } else {
                let message = "Notifications wait, because the chat's address is not known yet.";
                self.health.report(DESTINATION, &Problem::new("no_conversation", message, "Write to the bridge once."));
            }
            to.is_some()
        };
        self.store.watch(LONG_WAIT, choose, is_known).await
    }
}
