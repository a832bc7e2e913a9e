//! The one place where actors meet, and the order in which they stop.

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix::{Addr, Recipient};
use tokio::sync::{Notify, watch};

use super::Drain;
use super::activity::Activity;
use super::board::{Board, Roster, SESSIONS};
use super::health::{Health, Monitored};
use super::helpers::{self, Helpers};
use super::inbox::{Controls, Inbox};
use super::media::{Media, MediaParts};
use super::notifications::{Notifications, NotificationsLink};
use super::outbox::{Outbox, OutboxParts};
use super::review::Review;
use super::session::{SessionParts, Sessions, Survey};
use super::store::Store;
use super::supervision::Seat;
use super::transports::bluebubbles::BlueBubbles;
use super::transports::local::Local;
use super::transports::{self, Surroundings, TransportLink, Transports};
use crate::codex;
use crate::media::{Folders, Previewer, Transcriber};
use crate::model::problem::Problem;
use crate::model::reply::Mode;
use crate::settings::{Home, Secrets, Settings};

/// Each actor bounds its own draining; this only guards against one that is stuck.
const DRAIN_DEADLINE: Duration = Duration::from_secs(8);

/// What the HTTP layer may talk to.
#[derive(Clone)]
pub struct Addresses {
    pub mode: Mode,
    pub inbox: Addr<Inbox>,
    pub review: Addr<Review>,
    pub activity: Addr<Activity>,
    pub local: Addr<Local>,
    pub commits: watch::Receiver<()>,
    /// Where Codex works, unless the desktop app decides that.
    pub workspace: Option<PathBuf>,
    pub transports: Vec<TransportLink>,
    pub bluebubbles: Option<Addr<BlueBubbles>>,
    pub notifications: Option<NotificationsLink>,
    pub board: Board,
}

pub struct Service {
    pub addresses: Addresses,
    drain_order: Vec<Recipient<Drain>>,
    fatal: Arc<Notify>,
    restart: Arc<Notify>,
}

impl Service {
    pub async fn start(home: &Home, settings: &Settings, secrets: &Secrets) -> Result<Self, Problem> {
        let fatal = Arc::new(Notify::new());
        let health = |name| Health::new(name, secrets, &fatal);
        let mode = settings.bridge.mode;

        let helpers_actor = Helpers::new(helpers::configured(home, &settings.context)?, secrets, health);
        let (helpers_health, has_helpers) = (helpers_actor.all_health(), !helpers_actor.is_empty());
        let helpers_seat = Seat::new(helpers_health[0].clone());
        let helpers = helpers_seat.address.clone();
        helpers_seat.fill(|_| helpers_actor);

        let store_health = health("store");
        let store = Store::start(&home.database(), mode, secrets.clone(), store_health.clone())?;
        let uses_app = settings.codex.app.is_some();
        store.transact(move |db| db.begin_run(uses_app)).await?;

        // All addresses come first, because the actors form a ring.
        let (inbox_seat, session_seat) = (Seat::<Inbox>::new(health("inbox")), Seat::<Sessions>::new(health(SESSIONS)));
        let (review_seat, outbox_seat) = (Seat::<Review>::new(health("review")), Seat::<Outbox>::new(health("outbox")));
        let media_seat = Seat::<Media>::new(health("media"));
        let (inbox, session, media) =
            (inbox_seat.address.clone(), session_seat.address.clone(), media_seat.address.clone());
        let (review, outbox) = (review_seat.address.clone(), outbox_seat.address.clone());

        let folders = Folders::new(home);
        let surroundings = Surroundings {
            mode,
            inbox: inbox.clone().recipient(),
            media: (&media).into(),
            folders: &folders,
            store: &store,
            secrets,
            health: &health,
        };
        let mut started = transports::start_all(&settings.transports, &surroundings)?;
        let (local, commits) = (started.start_local(&surroundings), store.commits());
        let Transports { links: transports, bluebubbles } = started;
        let mut monitored: Vec<Monitored> = transports.iter().map(|link| link.monitored.clone()).collect();
        monitored.extend(
            helpers_health.into_iter().map(|health| Monitored { health, mailbox: helpers.clone().recipient() }),
        );
        let notifications = Notifications::start_if_on(
            (home, settings, secrets),
            &transports,
            &store,
            review.clone().recipient(),
            health("notifications"),
        )?;
        monitored.extend(notifications.iter().map(|link| link.monitored.clone()));
        let activity_seat = Seat::<Activity>::new(health("activity"));
        let activity = activity_seat.address.clone();
        monitored.extend([
            inbox_seat.monitored(),
            media_seat.monitored(),
            session_seat.monitored(),
            review_seat.monitored(),
            outbox_seat.monitored(),
            Monitored { health: store_health, mailbox: store.address().recipient() },
            activity_seat.monitored(),
        ]);
        activity_seat.fill(|health| Activity::new(secrets, Some(store.clone()), health));

        let session_parts = SessionParts {
            backend: codex::backend(home, &settings.codex, secrets),
            store: store.clone(),
            review: review.clone().recipient(),
            gestures: review.clone().recipient(),
            helpers: has_helpers.then(|| helpers.recipient()),
            authority_folder: home.authority(),
            identifiers_in_prompt: settings.bridge.identifiers_in_prompt,
            settings: settings.codex.clone(),
            secrets: secrets.clone(),
        };
        let (roster, restart) = (Roster::default(), Arc::new(Notify::new()));
        let board = Board { fixed: monitored, sessions: roster.clone() };
        let parts = Rc::new(session_parts);
        session_seat.fill(|health| Sessions::new(parts, roster, health, restart.clone()));

        let controls = Controls {
            home: home.clone(),
            secrets: secrets.clone(),
            codex: settings.codex.clone(),
            max_age: settings.bridge.max_age,
            board: board.clone(),
            with_list_buttons: transports
                .iter()
                .filter(|it| it.capabilities.has_list_buttons)
                .map(TransportLink::name)
                .collect(),
            threaded: transports.iter().filter(|it| it.capabilities.has_threads).map(TransportLink::name).collect(),
        };
        inbox_seat.fill(|health| Inbox {
            store: store.clone(),
            peers: vec![session.clone().recipient(), media.clone().recipient(), review.clone().recipient()],
            controls: Arc::new(controls),
            audit: settings.audit,
            health,
            admitting: Rc::default(),
            draining: false,
        });

        let media_parts = MediaParts {
            store: store.clone(),
            transports: transports.clone(),
            session: session.clone().recipient(),
            review: review.clone().recipient(),
            folders: folders.clone(),
            retention: settings.media.retention,
            transcriber: settings.transcription.as_ref().map(Transcriber::new).transpose()?,
            previewer: settings.media.link_previews.then(Previewer::new).transpose()?,
            health: media_seat.health.clone(),
            woken: Notify::new(),
        };
        media_seat.fill(|_| Media(Rc::new(media_parts)));

        review_seat.fill(|health| Review {
            store: store.clone(),
            mode,
            outbox: outbox.clone().recipient(),
            gestures: outbox.clone().recipient(),
            health,
        });

        outbox_seat.fill(|health| {
            Outbox::new(OutboxParts {
                store,
                transports: transports.clone(),
                folders,
                media: media.clone().recipient(),
                health,
            })
        });

        // The first health report has to include the shared session.
        session.send(Survey).await?;

        let mut drain_order: Vec<Recipient<Drain>> = transports.iter().map(|link| link.drain.clone()).collect();
        drain_order.extend(notifications.iter().map(|link| link.address.clone().recipient()));
        drain_order.extend([inbox.clone().recipient(), session.recipient(), outbox.recipient()]);
        let workspace = settings.codex.app.is_none().then(|| settings.codex.cwd.clone());
        Ok(Self {
            addresses: Addresses {
                mode,
                inbox,
                review,
                activity,
                local,
                commits,
                workspace,
                transports,
                bluebubbles,
                notifications,
                board,
            },
            drain_order,
            fatal,
            restart,
        })
    }

    /// Resolves when an actor keeps panicking, so that a service manager can start afresh.
    pub async fn gave_up(&self) {
        self.fatal.notified().await;
    }

    pub async fn asked_to_restart(&self) {
        self.restart.notified().await;
    }

    /// Stops admitting, settles or records the running turn, then sends what is due.
    pub async fn stop(self) {
        for actor in &self.drain_order {
            if actor.send(Drain).timeout(DRAIN_DEADLINE).await.is_err() {
                log::warn!("an actor did not stop in time; its work is recovered at the next start");
            }
        }
        // The store answers in order, so its answer shows that every earlier write is done.
        self.addresses.board.check(None).await;
    }
}
