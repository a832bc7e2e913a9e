//! Starts an actor for each transport that is set up.

use actix::{Addr, Context, Handler, Supervised};

use super::bluebubbles::{self, BlueBubbles};
use super::local::{self, Local};
use super::{
    FetchFile, FindSent, Gesture, SendChunk, Surroundings, TransportLink, Webhook, sendblue, slack, teams, telegram,
    whatsapp,
};
use crate::actors::Drain;
use crate::actors::health::{Health, Ping};
use crate::actors::supervision::Seat;
use crate::model::message::LOCAL;
use crate::model::problem::Problem;
use crate::model::reply::Capabilities;
use crate::settings::transports::TransportSettings;

#[derive(Default)]
pub struct Transports {
    pub links: Vec<TransportLink>,
    /// For its operator routes.
    pub bluebubbles: Option<Addr<BlueBubbles>>,
}

pub fn start_all(settings: &TransportSettings, around: &Surroundings<'_>) -> Result<Transports, Problem> {
    let mut transports = Transports::default();
    if let Some(settings) = &settings.bluebubbles {
        let health = (around.health)(bluebubbles::NAME);
        let transport = BlueBubbles::new(settings, around, health.clone())?;
        transports.bluebubbles = Some(transports.start(transport, bluebubbles::capabilities(settings), health));
    }
    if let Some(settings) = &settings.sendblue {
        let health = (around.health)(sendblue::NAME);
        let transport = sendblue::Sendblue::new(settings, around, health.clone())?;
        transports.start(transport, sendblue::capabilities(settings), health);
    }
    if let Some(settings) = &settings.slack {
        let health = (around.health)(slack::NAME);
        transports.start(
            slack::Slack::new(settings, around, health.clone())?,
            slack::capabilities(around.mode),
            health,
        );
    }
    if let Some(settings) = &settings.teams {
        let health = (around.health)(teams::NAME);
        transports.start(teams::Teams::new(settings, around, health.clone())?, teams::CAPABILITIES, health);
    }
    if let Some(settings) = &settings.telegram {
        let health = (around.health)(telegram::NAME);
        let transport = telegram::Telegram::new(settings, around, health.clone())?;
        transports.start(transport, telegram::CAPABILITIES, health);
    }
    if let Some(settings) = &settings.whatsapp {
        let health = (around.health)(whatsapp::NAME);
        transports.start(whatsapp::WhatsApp::new(settings, around, health.clone())?, whatsapp::CAPABILITIES, health);
    }
    Ok(transports)
}

impl Transports {
    /// The console's chat needs no settings, and is always on.
    pub fn start_local(&mut self, around: &Surroundings<'_>) -> Addr<Local> {
        let health = (around.health)(LOCAL);
        self.start(Local::new(around, health.clone()), local::CAPABILITIES, health)
    }

    fn start<T>(&mut self, transport: T, capabilities: Capabilities, health: Health) -> Addr<T>
    where
        T: Supervised<Context = Context<T>>,
        T: Handler<SendChunk> + Handler<FindSent> + Handler<FetchFile>,
        T: Handler<Gesture> + Handler<Webhook> + Handler<Drain> + Handler<Ping>,
    {
        let seat = Seat::<T>::new(health);
        let (address, monitored) = (seat.address.clone(), seat.monitored());
        seat.fill(|_| transport);
        self.links.push(TransportLink {
            capabilities,
            send: address.clone().recipient(),
            find: address.clone().recipient(),
            fetch: address.clone().recipient(),
            gesture: address.clone().recipient(),
            webhook: address.clone().recipient(),
            drain: address.clone().recipient(),
            monitored,
        });
        address
    }
}
