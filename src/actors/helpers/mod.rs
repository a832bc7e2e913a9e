//! The helper runner: it runs the owner's local commands side by side for a turn's context.

mod contract;
mod manifest;
mod process;

use std::rc::Rc;

use actix::{Actor, Context, Handler, ResponseActFuture};
pub use contract::Gather;
use futures_util::future::join_all;
pub use manifest::{Helper, configured};

use super::health::Health;
use super::supervision::supervised;
use super::{answers_with, respond};
use crate::model::problem::Problem;
use crate::prompt::Untrusted;
use crate::settings::Secrets;

const LAST_RUN: &str = "the last run";

pub struct Helpers {
    /// Each has a health report of its own.
    helpers: Rc<[(Helper, Health)]>,
    health: Health,
    secrets: Secrets,
}

answers_with! {
    Gather => Vec<Untrusted>,
}

impl Helpers {
    pub fn new(helpers: Vec<Helper>, secrets: &Secrets, health: impl Fn(&'static str) -> Health) -> Self {
        // The names live as long as the service.
        let own_health = |helper: &Helper| health(format!("helper:{}", helper.id).leak());
        let all_health: Vec<Health> = helpers.iter().map(own_health).collect();
        Self {
            helpers: helpers.into_iter().zip(all_health).collect(),
            health: health("helpers"),
            secrets: secrets.clone(),
        }
    }

    /// The runner's own, then each helper's.
    pub fn all_health(&self) -> Vec<Health> {
        std::iter::once(&self.health).chain(self.helpers.iter().map(|(_, health)| health)).cloned().collect()
    }

    pub fn is_empty(&self) -> bool {
        self.helpers.is_empty()
    }
}

impl Actor for Helpers {
    type Context = Context<Self>;

    fn started(&mut self, _: &mut Self::Context) {
        self.all_health().iter().for_each(Health::ready);
    }
}

supervised!(Helpers);

impl Handler<Gather> for Helpers {
    type Result = ResponseActFuture<Self, Result<Vec<Untrusted>, Problem>>;

    fn handle(&mut self, request: Gather, _: &mut Self::Context) -> Self::Result {
        let (helpers, secrets, busy) = (self.helpers.clone(), self.secrets.clone(), self.health.busy());
        respond(async move {
            let _busy = busy;
            let consult = async |(helper, health): &(Helper, Health)| {
                let _busy = health.busy();
                let report = helper.consult(&request, &secrets).await;
                match &report.problem {
                    Some(problem) => health.report(LAST_RUN, problem),
                    None => health.clear(LAST_RUN),
                }
                report.problem.filter(|_| helper.required).map_or(Ok(report.section), Err)
            };
            join_all(helpers.iter().map(consult)).await.into_iter().collect()
        })
    }
}
