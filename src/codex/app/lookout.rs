//! Watches the window for what no rollout shows: a waiting approval, a lost port, a dead turn.
//!
//! It is a task of its own, so that a window that hangs never delays an answer.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::explain::Obstacle;
use super::window::{Action, Window};
use crate::codex::Hindrance;
use crate::model::ids::TurnId;

const LOOK_INTERVAL: Duration = Duration::from_millis(500);
/// Fewer failures in a row are a page that reloads.
const FAILURES_TO_REPORT: u32 = 3;
/// An app that shows no turn for this many looks has none, whatever the rollout says.
const IDLE_LOOKS_TO_BURY: u32 = 10;

pub enum Sighting {
    Hindrance(Option<Hindrance>),
    DeadTurn(TurnId),
}

pub struct Lookout {
    pub sightings: mpsc::Receiver<Sighting>,
    open_turn: Rc<RefCell<Option<TurnId>>>,
    task: JoinHandle<()>,
}

impl Lookout {
    pub fn start(window: Rc<Mutex<Window>>) -> Self {
        let ((report, sightings), open_turn) = (mpsc::channel(1), Rc::<RefCell<_>>::default());
        Self { sightings, open_turn: open_turn.clone(), task: actix::spawn(watch(window, open_turn, report)) }
    }

    pub fn expect_turn(&self, turn: Option<&TurnId>) {
        self.open_turn.replace(turn.cloned());
    }
}

impl Drop for Lookout {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn watch(window: Rc<Mutex<Window>>, open_turn: Rc<RefCell<Option<TurnId>>>, report: mpsc::Sender<Sighting>) {
    let (mut failures, mut idle_looks, mut reported, mut last_turn) = (0, 0, None, None);
    // The app may have restarted on another task, and only ours shows whether its turn lives.
    let mut must_show = true;
    loop {
        sleep(LOOK_INTERVAL).await;
        let turn = open_turn.borrow().clone();
        let looked = match window.lock().await {
            mut window if must_show && turn.is_some() => window.show(Action::Look.into()).await,
            mut window => window.act(Action::Look.into()).await,
        };
        let is_idle = turn == last_turn && looked.as_ref().is_ok_and(|view| view.is_idle);
        (idle_looks, last_turn) = (if is_idle { idle_looks + 1 } else { 0 }, turn.clone());
        failures = if looked.is_ok() { 0 } else { failures + 1 };
        must_show = looked.as_ref().map_or(true, |view| must_show && !view.is_shown);

        let hindrance = match looked {
            Ok(view) => view.has_card.then(|| Hindrance { problem: Obstacle::Card.problem(None), pauses_turn: true }),
            Err(problem) if failures >= FAILURES_TO_REPORT => Some(Hindrance { problem, pauses_turn: false }),
            Err(_) => continue,
        };
        if hindrance != reported {
            reported = hindrance.clone();
            let _ = report.send(Sighting::Hindrance(hindrance)).await;
        }
        if idle_looks >= IDLE_LOOKS_TO_BURY {
            idle_looks = 0;
            if let Some(turn) = turn {
                let _ = report.send(Sighting::DeadTurn(turn)).await;
            }
        }
    }
}
