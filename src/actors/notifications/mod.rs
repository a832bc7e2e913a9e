//! The notifications actor: it admits events from other programs, and has each one judged in turn.

mod judge;
mod work;

use std::rc::Rc;

use actix::{Actor, Addr, AsyncContext, Context, Handler, Recipient, ResponseActFuture, SpawnHandle, fut};
use actix_web::web::Bytes;
use secrecy::SecretString;
use tokio::sync::Notify;

use self::judge::Judge;
use self::work::{Destinations, NotificationParts};
use super::health::{Health, Monitored};
use super::store::{Admission, Store};
use super::supervision::{Seat, supervised};
use super::transports::TransportLink;
use super::{Drain, Wake, answers_with, respond};
use crate::model::notification::{Event, Listing, Notification};
use crate::model::problem::Problem;
use crate::settings::{Home, Secrets, Settings};
use crate::{blocking, fault};

pub struct Notifications {
    parts: Rc<NotificationParts>,
    work: SpawnHandle,
}

/// An authenticated `POST /events`.
pub struct Post {
    pub source: Option<String>,
    pub id: Option<String>,
    pub body: Bytes,
}

answers_with! {
    Post => Admission,
    Listing => Vec<Notification>,
}

type Response<T> = ResponseActFuture<Notifications, Result<T, Problem>>;

/// The running actor, as the rest of the service sees it.
#[derive(Clone)]
pub struct NotificationsLink {
    pub address: Addr<Notifications>,
    pub secret: SecretString,
    pub monitored: Monitored,
}

impl Notifications {
    /// `None` if notifications are off.
    pub fn start_if_on(
        (home, all, secrets): (&Home, &Settings, &Secrets),
        transports: &[TransportLink],
        store: &Store,
        review: Recipient<Wake>,
        health: Health,
    ) -> Result<Option<NotificationsLink>, Problem> {
        let Some(settings) = &all.notifications else { return Ok(None) };
        let parts = NotificationParts {
            store: store.clone(),
            judge: Judge::new(settings, &all.codex, home, secrets),
            destinations: Destinations::new(settings.transport.as_deref(), transports, &all.transports)?,
            review,
            health: health.clone(),
            woken: Notify::new(),
        };
        let seat = Seat::<Self>::new(health);
        let (address, monitored) = (seat.address.clone(), seat.monitored());
        seat.fill(|_| Self { parts: Rc::new(parts), work: SpawnHandle::default() });
        Ok(Some(NotificationsLink { address, secret: settings.secret.clone(), monitored }))
    }
}

impl Actor for Notifications {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Self::Context) {
        self.parts.health.ready();
        self.work = context.spawn(fut::wrap_future(self.parts.clone().keep_judging()));
    }
}

supervised!(Notifications);

impl Handler<Post> for Notifications {
    type Result = Response<Admission>;

    fn handle(&mut self, Post { source, id, body }: Post, _: &mut Self::Context) -> Self::Result {
        let parts = self.parts.clone();
        respond(async move {
            let (secrets, rate) = (parts.judge.secrets.clone(), parts.judge.settings.max_per_hour);
            let read = move || Event::read(&body, source.as_deref(), id.as_deref(), |text| secrets.mask(text));
            let event = blocking(read).await?;
            fault::point("notifications.before_admit");
            let admitting =
                parts.store.transact(move |db| Ok((db.admit_event(&event, rate)?, db.waiting_event_count()?)));
            let (admission, waiting) = admitting.await?;
            fault::point("notifications.admitted");
            parts.health.set_backlog(waiting);
            parts.woken.notify_one();
            Ok(admission)
        })
    }
}

impl Handler<Listing> for Notifications {
    type Result = Response<Vec<Notification>>;

    fn handle(&mut self, listing: Listing, _: &mut Self::Context) -> Self::Result {
        let store = self.parts.store.clone();
        respond(async move { store.transact(move |db| db.notifications(&listing)).await })
    }
}

impl Handler<Drain> for Notifications {
    type Result = ResponseActFuture<Self, ()>;

    /// A judgement has no effects, so one that is under way is dropped and made again after the start.
    fn handle(&mut self, _: Drain, context: &mut Self::Context) -> Self::Result {
        context.cancel_future(self.work);
        let parts = self.parts.clone();
        respond(async move {
            let forgive =
                parts.store.transact(|db| db.next_event()?.map_or(Ok(()), |event| db.set_event_attempts(event.id, 0)));
            let _ = forgive.await;
            parts.judge.close().await;
        })
    }
}
