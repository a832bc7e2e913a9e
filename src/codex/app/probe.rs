//! The checks that a message would meet, in order, without typing anything.

use serde::{Deserialize, Serialize};

use super::devtools;
use super::explain::{self, Obstacle};
use super::window::{Action, Request, Window};
use crate::blocking;
use crate::codex::feed;
use crate::codex::rollout::Reader;
use crate::model::problem::Problem;
use crate::settings::codex::app::AppSettings;

#[derive(Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub ok: bool,
    pub detail: String,
    pub code: Option<String>,
    pub fix: Option<String>,
}

#[derive(Default)]
struct Checks(Vec<Check>);

impl Checks {
    fn add<T>(&mut self, name: &str, outcome: Result<T, Problem>, describe: impl FnOnce(&T) -> String) -> Option<T> {
        let (detail, code, fix) = match &outcome {
            Ok(value) => (describe(value), None, None),
            Err(Problem { code, message, fix }) => (message.clone(), Some(code.clone()), Some(fix.clone())),
        };
        self.0.push(Check { name: name.to_owned(), ok: outcome.is_ok(), detail, code, fix });
        outcome.ok()
    }

    async fn run(&mut self, settings: &AppSettings) -> Option<()> {
        self.add("app", devtools::version(settings).await, String::clone)?;
        let mut window = Window::new(settings);
        let thread = self.add("binding", window.bind().await, ToString::to_string)?;
        // As for a steer, since a running turn is no fault.
        let look = Request { is_steer: true, ..Action::Look.into() };
        let shown = window.show(look).await.and_then(|view| match view.problem() {
            Some(problem) if !view.is_shown => Err(problem),
            _ => Ok(view),
        });
        let view = self.add("task", shown, |_| "open in the main window".to_owned())?;

        let reader = match feed::discover(&thread).await {
            Some(files) => blocking(|| Reader::at_present(files)).await.map_err(feed::unreadable),
            None => Err(explain::no_rollout()),
        };
        self.add("rollout", reader, |reader| reader.path().display().to_string())?;

        let is_about_model =
            matches!(view.obstacle, Some(Obstacle::NoModelButton | Obstacle::WrongModel | Obstacle::WrongEffort));
        let outcome = |applies: bool| view.problem().filter(|_| applies).map_or(Ok(()), Err);
        self.add("composer", outcome(!is_about_model), |()| "ready for a message".to_owned())?;
        self.add("model", outcome(is_about_model), |()| view.model.as_deref().unwrap_or("not shown").to_owned())
    }
}

/// Ends with the first check that fails. It opens the bound task if another is shown.
pub async fn probe(settings: &AppSettings) -> Vec<Check> {
    let mut checks = Checks::default();
    checks.run(settings).await;
    checks.0
}
