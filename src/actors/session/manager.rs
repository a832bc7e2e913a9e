//! The sessions actor: it keeps an actor alive for each session that needs one.

use std::rc::Rc;
use std::sync::Arc;

use actix::{Actor, ActorFutureExt, Addr, AsyncContext, Context, Handler, Message, ResponseActFuture, WrapFuture};
use futures_util::future::join_all;
use tokio::sync::Notify;

use super::{Session, SessionParts};
use crate::actors::board::Roster;
use crate::actors::health::{Health, Monitored};
use crate::actors::store::{self, Db};
use crate::actors::supervision::{Seat, supervised};
use crate::actors::{Drain, STORE_RETRY, Wake, respond};
use crate::model::ids::SessionId;
use crate::model::problem::Problem;
use crate::model::session::MAX_LIVE_SESSIONS;

struct Live {
    id: SessionId,
    is_shared: bool,
    monitored: Monitored,
    address: Addr<Session>,
}

pub struct Sessions {
    parts: Rc<SessionParts>,
    live: Vec<Live>,
    roster: Roster,
    health: Health,
    /// Notified once the owner's request to restart the bridge is on disk.
    restart: Arc<Notify>,
    draining: bool,
}

/// Answered once every session that needs an actor has one.
pub struct Survey;

impl Message for Survey {
    type Result = ();
}

pub(super) struct Retired(pub SessionId);

impl Message for Retired {
    type Result = ();
}

struct Findings {
    shared: SessionId,
    to_start: Vec<SessionId>,
    must_restart: bool,
    has_held: bool,
}

fn survey(db: &Db<'_>, live: &[SessionId]) -> store::Result<Findings> {
    let shared = db.shared_session()?.id;
    let mut to_start = db.sessions_to_start(live)?;
    to_start.retain(|session| *session != shared);
    let crowded_out = to_start.split_off(MAX_LIVE_SESSIONS.saturating_sub(live.len()).min(to_start.len()));
    for session in &crowded_out {
        let message = format!("{MAX_LIVE_SESSIONS} sessions are already live.");
        let fix = "One leaves when it has been idle for `codex.park_after`, or is detached.";
        db.hold_waiting(*session, &Problem::new("too_many_sessions", message, fix))?;
    }
    to_start.insert(0, shared);
    Ok(Findings {
        shared,
        to_start,
        must_restart: db.requested_restart()?.is_some(),
        has_held: !crowded_out.is_empty(),
    })
}

impl Sessions {
    pub fn new(parts: Rc<SessionParts>, roster: Roster, health: Health, restart: Arc<Notify>) -> Self {
        Self { parts, live: Vec::new(), roster, health, restart, draining: false }
    }

    fn publish(&self) {
        let entry = |Live { id, is_shared, monitored, .. }: &Live| {
            let name = monitored.health.name;
            (*id, if *is_shared { name.to_owned() } else { format!("{name}:{id}") }, monitored.clone())
        };
        self.roster.send_replace(self.live.iter().map(entry).collect());
    }

    fn act_on(&mut self, Findings { shared, to_start, must_restart, has_held }: Findings, context: &Context<Self>) {
        for id in to_start {
            if !self.draining && self.live.iter().all(|live| live.id != id) {
                let seat = Seat::new(self.health.another("session"));
                self.live.push(Live {
                    id,
                    is_shared: false,
                    monitored: seat.monitored(),
                    address: seat.address.clone(),
                });
                seat.fill(|health| Session::new(id, self.parts.clone(), health, context.address().recipient()));
            }
        }
        self.live.iter_mut().for_each(|live| live.is_shared = live.id == shared);
        self.publish();
        if has_held {
            self.parts.review.do_send(Wake);
        }
        if must_restart {
            self.restart.notify_one();
        }
    }
}

impl Actor for Sessions {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Self::Context) {
        self.health.ready();
        context.notify(Wake);
    }
}

supervised!(Sessions);

impl Handler<Wake> for Sessions {
    type Result = ();

    fn handle(&mut self, _: Wake, context: &mut Self::Context) {
        self.live.iter().for_each(|live| live.address.do_send(Wake));
        context.notify(Survey);
    }
}

impl Handler<Survey> for Sessions {
    type Result = ResponseActFuture<Self, ()>;

    fn handle(&mut self, _: Survey, _: &mut Self::Context) -> Self::Result {
        let (store, live) = (self.parts.store.clone(), Vec::from_iter(self.live.iter().map(|live| live.id)));
        let surveying = async move { store.transact(move |db| survey(db, &live)).await };
        Box::pin(surveying.into_actor(self).map(|findings, sessions, context| match findings {
            Ok(findings) => sessions.act_on(findings, context),
            Err(_) => drop(context.notify_later(Survey, STORE_RETRY)),
        }))
    }
}

impl Handler<Retired> for Sessions {
    type Result = ();

    fn handle(&mut self, Retired(id): Retired, context: &mut Self::Context) {
        self.live.retain(|live| live.id != id);
        self.publish();
        // Work may have come for it just as it left.
        context.notify(Survey);
    }
}

impl Handler<Drain> for Sessions {
    type Result = ResponseActFuture<Self, ()>;

    fn handle(&mut self, _: Drain, _: &mut Self::Context) -> Self::Result {
        self.draining = true;
        let draining = join_all(self.live.iter().map(|live| live.address.send(Drain)));
        respond(async move { drop(draining.await) })
    }
}
