//! The bound task: messages go in through the composer, and all else comes from the rollout.

use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, sleep_until};

use super::explain::{self, Obstacle};
use super::lookout::{Lookout, Sighting};
use super::sends::Sends;
use super::window::{Action, Request, View, Window};
use crate::codex::feed::{Feed, POLL_IN_TURN};
use crate::codex::{Event, Failure, Reach, Thread, envelope, turn_is_over};
use crate::fault;
use crate::model::ids::{SubmissionId, TurnId};
use crate::model::problem::Problem;
use crate::model::tuning::Tuning;
use crate::model::turn::{Submission, ThreadRecord, TurnRecord};
use crate::prompt::Prompt;

/// Codex refuses a longer input.
const MAX_INPUT_CHARS: usize = 1 << 20;
/// How long the send button may take to notice the text.
const BUTTON_DEADLINE: Duration = Duration::from_secs(2);
/// The window may learn of a turn after the rollout has.
const STOP_BUTTON_DEADLINE: Duration = Duration::from_secs(1);
const BUTTON_RETRY: Duration = Duration::from_millis(15);
/// A receipt that takes longer is left to [`Thread::rejoin`].
const RECEIPT_DEADLINE: Duration = Duration::from_secs(2);
/// A message that is queued, or nowhere to be seen, for this long is the owner's to know of.
const REJOIN_PATIENCE: Duration = Duration::from_secs(5);
const REJOIN_RETRY: Duration = Duration::from_millis(100);

pub struct AppThread {
    record: ThreadRecord,
    window: Rc<Mutex<Window>>,
    feed: Feed,
    sends: Sends,
    lookout: Lookout,
    polled_at: Instant,
}

/// For a step that cannot have sent anything.
fn unobstructed(looked: Result<View, Problem>) -> Result<(), Failure> {
    let view = looked.map_err(Failure::NotNow)?;
    let (Some(obstacle), Some(problem)) = (view.obstacle, view.problem()) else { return Ok(()) };
    Err(match obstacle {
        // The next connection binds afresh.
        Obstacle::TitleMoved => Failure::Lost(problem),
        // A look does not show these, so waiting for them to pass would mean typing without end.
        Obstacle::NoFocus | Obstacle::TextAltered | Obstacle::ButtonNotReady => Failure::Refused(problem),
        _ => Failure::NotNow(problem),
    })
}

impl AppThread {
    pub fn new(record: ThreadRecord, window: Window, feed: Feed, sends: Sends) -> Self {
        let window = Rc::new(Mutex::new(window));
        Self { record, lookout: Lookout::start(window.clone()), window, feed, sends, polled_at: Instant::now() }
    }

    /// Types the prompt and clicks once. `turn` is the one to steer. `Ok` does not mean taken.
    async fn submit(&mut self, id: &SubmissionId, prompt: &Prompt, turn: Option<&TurnId>) -> Result<(), Failure> {
        let text = envelope::wrap(id, prompt.authority.iter().chain(&prompt.untrusted), &prompt.text);
        if text.chars().count() > MAX_INPUT_CHARS {
            return Err(Failure::Refused(explain::too_long(MAX_INPUT_CHARS)));
        }
        let typing = Request { action: Action::Type, is_steer: turn.is_some(), text: Some(&text), marker: None };
        let window = self.window.clone();
        let mut window = window.lock().await;
        let sent = match unobstructed(window.act(typing).await) {
            Ok(()) => self.send(&mut window, id, Request { action: Action::Send, ..typing }, turn).await,
            failed => failed,
        };
        if sent.is_err() {
            // If this fails too, the next message replaces the draft.
            let _ = window.act(Action::Withdraw.into()).await;
        }
        sent
    }

    async fn send(
        &mut self,
        window: &mut Window,
        id: &SubmissionId,
        click: Request<'_>,
        turn: Option<&TurnId>,
    ) -> Result<(), Failure> {
        fault::point("app.typed");
        let bookmark = self.feed.catch_up().await.map_err(Failure::Lost)?;
        match turn {
            _ if self.feed.open_turn.as_ref() == turn => {}
            Some(_) => return Err(Failure::Refused(turn_is_over())),
            None => return Err(Failure::NotNow(Obstacle::Busy.problem(None))),
        }
        self.sends.note(id, bookmark, turn.is_some()).await.map_err(Failure::Refused)?;
        let deadline = Instant::now() + BUTTON_DEADLINE;
        loop {
            match window.act(click).await {
                Ok(View { obstacle: Some(Obstacle::ButtonNotReady), .. }) if Instant::now() < deadline => {
                    sleep(BUTTON_RETRY).await;
                }
                // No submission is left open, since its note would have it taken for sent.
                Ok(View { obstacle: Some(obstacle @ Obstacle::TitleMoved), .. }) => {
                    return Err(Failure::NotNow(obstacle.problem(None)));
                }
                Ok(view) if view.obstacle.is_some() => return unobstructed(Ok(view)),
                // Without an answer the click may still have happened, and only the rollout can tell.
                Ok(_) | Err(_) => break,
            }
        }
        fault::point("app.clicked");
        Ok(())
    }
}

#[async_trait(?Send)]
impl Thread for AppThread {
    fn record(&self) -> &ThreadRecord {
        &self.record
    }

    fn reach(&self) -> Reach {
        Reach::App
    }

    async fn find(&self, submission: &Submission) -> Result<Option<TurnRecord>, Failure> {
        if submission.thread != self.record.id {
            return Err(Failure::Refused(explain::other_task()));
        }
        let bookmark = self.sends.bookmark_of(&submission.id);
        match self.feed.search(&submission.id, bookmark).await.map_err(Failure::Refused)? {
            Some((turn, true)) => Ok(Some(turn)),
            None if bookmark.is_none() => Ok(None),
            _ => Err(Failure::Lost(explain::unfinished())),
        }
    }

    async fn rejoin(&mut self, submission: &Submission) -> Result<TurnId, Failure> {
        let marker = envelope::marker(&submission.id);
        let look = Request { marker: Some(&marker), ..Request::default() };
        let (mut was_held, mut since) = (false, Instant::now());
        loop {
            self.feed.catch_up().await.map_err(Failure::Lost)?;
            if let Some(turn) = self.feed.turn_of(&submission.id) {
                return Ok(turn);
            }
            let mut window = self.window.lock().await;
            let view = window.show(look).await.map_err(Failure::Lost)?;
            // Codex keeps a steer in memory until the running command returns.
            let is_held = view.is_queued || (self.feed.open_turn.is_some() && !view.is_idle);
            if is_held != was_held {
                (was_held, since) = (is_held, Instant::now());
            }
            if since.elapsed() >= REJOIN_PATIENCE {
                return Err(match (is_held, submission.stop_requested) {
                    (true, false) => Failure::Lost(explain::queued()),
                    (true, true) => Failure::Refused(explain::queued()),
                    (false, _) => {
                        let _ = window.act(Action::Withdraw.into()).await;
                        Failure::Refused(explain::unconfirmed())
                    }
                });
            }
            drop(window);
            sleep(REJOIN_RETRY).await;
        }
    }

    async fn prepare(&mut self, is_steer: bool) -> Result<(), Failure> {
        self.feed.catch_up().await.map_err(Failure::Lost)?;
        if !is_steer && self.feed.open_turn.is_some() {
            return Err(Failure::NotNow(Obstacle::Busy.problem(None)));
        }
        unobstructed(self.window.lock().await.show(Request { is_steer, ..Request::default() }).await)
    }

    async fn start(&mut self, id: &SubmissionId, prompt: &Prompt, _: Option<&Tuning>) -> Result<TurnId, Failure> {
        self.submit(id, prompt, None).await?;
        let deadline = Instant::now() + RECEIPT_DEADLINE;
        while Instant::now() < deadline {
            sleep(POLL_IN_TURN).await;
            self.feed.catch_up().await.map_err(Failure::Lost)?;
            if let Some(turn) = self.feed.turn_of(id) {
                return Ok(turn);
            }
        }
        Err(Failure::Lost(explain::unfinished()))
    }

    async fn steer(&mut self, turn: &TurnId, id: &SubmissionId, prompt: &Prompt) -> Result<(), Failure> {
        self.submit(id, prompt, Some(turn)).await
    }

    async fn interrupt(&mut self, turn: &TurnId) -> Result<(), Failure> {
        let mut window = self.window.lock().await;
        let deadline = Instant::now() + STOP_BUTTON_DEADLINE;
        loop {
            let view = window.show(Action::Look.into()).await.map_err(Failure::NotNow)?;
            self.feed.catch_up().await.map_err(Failure::Lost)?;
            match view {
                _ if self.feed.open_turn.as_ref() != Some(turn) => {
                    return Err(Failure::Refused(turn_is_over()));
                }
                View { is_shown: false, .. } => return unobstructed(Ok(view)),
                View { is_idle: false, .. } => return unobstructed(window.act(Action::Stop.into()).await),
                _ if Instant::now() >= deadline => return Err(Failure::NotNow(explain::no_turn_shown())),
                _ => sleep(BUTTON_RETRY).await,
            }
        }
    }

    async fn next_event(&mut self) -> Result<Event, Problem> {
        loop {
            self.lookout.expect_turn(self.feed.open_turn.as_ref());
            if let Some(event) = self.feed.events.pop_front() {
                return Ok(event);
            }
            tokio::select! {
                biased;
                Some(sighting) = self.lookout.sightings.recv() => match sighting {
                    Sighting::Hindrance(hindrance) => return Ok(Event::Hindered(hindrance)),
                    Sighting::DeadTurn(turn) if self.feed.open_turn.as_ref() == Some(&turn) => self.feed.end_open_turn(),
                    Sighting::DeadTurn(_) => {}
                },
                () = sleep_until(self.polled_at + self.feed.poll_interval()) => {
                    self.feed.catch_up().await?;
                    self.polled_at = Instant::now();
                }
            }
        }
    }
}
