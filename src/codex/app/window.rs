//! The app's main window: what it shows, and the few things that the bridge does in it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::devtools::Devtools;
use super::explain::{self, Obstacle};
use crate::codex::envelope;
use crate::model::ids::ThreadId;
use crate::model::problem::Problem;
use crate::settings::codex::app::{AppSettings, Binding, thread_id};

const SCRIPT: &str = include_str!("page.js");
const EVALUATION_DEADLINE: Duration = Duration::from_secs(5);
const EXTRA_TIME_PER_BYTE: Duration = Duration::from_micros(20);
/// How long the composer may take to follow a click in the sidebar.
const NAVIGATION_DEADLINE: Duration = Duration::from_secs(2);
/// In builds without a task marker, only time shows that the composer has followed.
const NAVIGATION_STEP: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    #[default]
    Look,
    Select,
    Type,
    Send,
    /// Clears a draft that the bridge typed.
    Withdraw,
    Stop,
}

#[derive(Clone, Copy, Default)]
pub struct Request<'a> {
    pub action: Action,
    pub is_steer: bool,
    pub text: Option<&'a str>,
    /// What to look for in the app's queue.
    pub marker: Option<&'a str>,
}

impl From<Action> for Request<'_> {
    fn from(action: Action) -> Self {
        Self { action, ..Self::default() }
    }
}

/// The page just before an action.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct View {
    /// Why the action did nothing or, after a look, why typing would.
    pub obstacle: Option<Obstacle>,
    task: Option<String>,
    /// The task of the bound row in the sidebar, as far as that is known.
    row_task: Option<String>,
    is_row_active: bool,
    pub is_shown: bool,
    pub has_card: bool,
    /// The bound task is shown, and plainly runs no turn.
    pub is_idle: bool,
    pub is_queued: bool,
    pub model: Option<String>,
}

impl View {
    pub fn problem(&self) -> Option<Problem> {
        self.obstacle.map(|obstacle| obstacle.problem(self.model.as_deref()))
    }
}

/// Connects when it is first used, and again after any failure.
pub struct Window {
    settings: AppSettings,
    thread: Option<ThreadId>,
    devtools: Option<Devtools>,
}

impl Window {
    pub fn new(settings: &AppSettings) -> Self {
        Self { settings: settings.clone(), thread: None, devtools: None }
    }

    /// Settles which thread the binding means.
    pub async fn bind(&mut self) -> Result<ThreadId, Problem> {
        let view = self.act(Action::Look.into()).await?;
        let thread = match self.settings.binding.clone() {
            Binding::TaskId(id) => id,
            Binding::PinnedTitle(_) => self.pinned_thread(view).await?,
        };
        Ok(self.thread.insert(thread).clone())
    }

    /// The row of a task made since the app started lacks its id, which shows once it is open.
    async fn pinned_thread(&mut self, first: View) -> Result<ThreadId, Problem> {
        if let Some(obstacle @ (Obstacle::TitleMissing | Obstacle::TitleAmbiguous)) = first.obstacle {
            return Err(obstacle.problem(None));
        }
        let mut view = first.clone();
        if view.row_task.is_none() {
            let has_arrived = |view: &View| view.row_task.is_some() && (first.is_row_active || view.task != first.task);
            view = self.select(Action::Look.into(), has_arrived).await?;
            if !has_arrived(&view) {
                view.row_task = None;
            }
        }
        let unknown = view.obstacle.filter(|it| *it == Obstacle::BusyElsewhere).unwrap_or(Obstacle::WrongTask);
        view.row_task.as_deref().and_then(thread_id).ok_or_else(|| unknown.problem(None))
    }

    /// Looks, after opening the bound task if another is shown.
    pub async fn show(&mut self, look: Request<'_>) -> Result<View, Problem> {
        let view = self.act(look).await?;
        if view.is_shown { Ok(view) } else { self.select(look, |view| view.is_shown).await }
    }

    async fn select(&mut self, look: Request<'_>, has_arrived: impl Fn(&View) -> bool) -> Result<View, Problem> {
        let clicked = self.act(Request { action: Action::Select, ..look }).await?;
        if clicked.obstacle.is_some() {
            return Ok(clicked);
        }
        let deadline = Instant::now() + NAVIGATION_DEADLINE;
        loop {
            sleep(NAVIGATION_STEP).await;
            let view = self.act(look).await?;
            if has_arrived(&view) || Instant::now() >= deadline {
                return Ok(view);
            }
        }
    }

    /// After an error, the action may or may not have been taken.
    pub async fn act(&mut self, request: Request<'_>) -> Result<View, Problem> {
        let was_connected = self.devtools.is_some();
        match self.evaluate(request).await {
            // The connection may be to a window that has since been replaced.
            Err(_) if was_connected && request.action == Action::Look => self.evaluate(request).await,
            outcome => outcome,
        }
    }

    async fn evaluate(&mut self, Request { action, is_steer, text, marker }: Request<'_>) -> Result<View, Problem> {
        let AppSettings { binding, page_url, expected_model, expected_effort, selectors, .. } = &self.settings;
        let request = json!({
            "action": action,
            "selectors": selectors,
            "pageUrl": page_url,
            "thread": self.thread,
            "title": if let Binding::PinnedTitle(title) = binding { Some(title) } else { None },
            "model": expected_model,
            "effort": expected_effort,
            "marker": marker,
            "text": text,
            "ownDraft": envelope::OWN_DRAFT,
            "isSteer": is_steer,
        });
        let script = SCRIPT.replacen("export function act", "function act", 1);
        let expression = format!("(() => {{\n{script}\nreturn act({request});\n}})()");
        let deadline = EVALUATION_DEADLINE + EXTRA_TIME_PER_BYTE * text.map_or(0, str::len) as u32;

        // Put back only after a success, so that a failed or cancelled call leaves nothing behind.
        let mut devtools = match self.devtools.take() {
            Some(devtools) => devtools,
            None => Devtools::connect(&self.settings).await?,
        };
        let value = devtools.evaluate(&expression, deadline).await?;
        let view = View::deserialize(value).map_err(|error| explain::script_failed(&error.to_string()))?;
        if view.obstacle == Some(Obstacle::WrongWindow) {
            return Err(Obstacle::WrongWindow.problem(None));
        }
        self.devtools = Some(devtools);
        Ok(view)
    }
}
