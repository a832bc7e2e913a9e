//! Which Codex answers, and where it works.

use std::path::Path;

use super::Setup;
use super::terminal::{done, say, warn};
use crate::cli::input::not_a_terminal;
use crate::cli::{desktop, doctor};
use crate::model::problem::Problem;
use crate::settings::codex::app::thread_id;
use crate::settings::expand_tilde;

impl Setup<'_> {
    /// True if Codex is ready for a message.
    pub(super) async fn choose_codex(&mut self) -> Result<bool, Problem> {
        let present = self.draft.get("codex", "backend").is_some_and(|it| it.trim().eq_ignore_ascii_case("app"));
        let path = self.draft.get("codex", "app_path").map(|path| self.home.resolve(&path));
        let uses_app = match self.flags.backend.as_deref() {
            Some(backend) => backend == "app",
            None if self.flags.task.is_some() || self.flags.folder.is_some() => self.flags.task.is_some(),
            None if present || desktop::is_installed(path.as_deref()) => {
                let choices = [
                    ["The Codex CLI", "a thread of the bridge's own"],
                    ["The desktop app", "one live task, with Browser and Computer Use"],
                ];
                let choices = choices.map(|choice| choice.map(str::to_owned)).into();
                let chosen = self.terminal.choose("Which Codex should answer?", choices, present.into()).await?;
                chosen.map_or(present, |index| index == 1)
            }
            None => false,
        };
        if uses_app != present {
            self.draft.set("codex", "backend", if uses_app { "app" } else { "server" });
        }
        if uses_app { self.choose_task().await } else { self.choose_folder().await.map(|()| true) }
    }

    async fn choose_folder(&mut self) -> Result<(), Problem> {
        let mut settings = self.common_settings()?;
        // The folder that is set may be gone, and is about to be asked for.
        let present = std::mem::replace(&mut settings.codex.cwd, self.home.workspace());
        let finding = doctor::find_codex(&settings);
        done(&self.output.waiting("Looking for Codex", finding).await.map_err(
            |problem| match problem.code.as_str() {
                "codex_missing" => {
                    Problem { fix: format!("{} Pass it as --set codex.bin=PATH.", problem.fix), ..problem }
                }
                _ => problem,
            },
        )?);
        loop {
            let question = "In which folder should Codex work?";
            let asked = match &self.flags.folder {
                Some(given) => Some(given.clone()),
                None => self.terminal.text(question, Some(present.display().to_string())).await?,
            };
            let folder = asked.map_or_else(|| present.clone(), |asked| expand_tilde(Path::new(&as_typed(&asked))));
            match std::path::absolute(&folder).ok().filter(|folder| folder.is_dir()) {
                Some(folder) if folder == present => return Ok(()),
                Some(folder) => {
                    self.draft.set("codex", "cwd", folder.display().to_string());
                    return Ok(());
                }
                None => {
                    let message = format!("{} is not a folder.", folder.display());
                    if self.flags.folder.is_some() || !self.terminal.can_ask {
                        return Err(Problem::new("cwd_missing", message, "Create it, or pass another --folder."));
                    }
                    warn(&message);
                }
            }
        }
    }

    async fn choose_task(&mut self) -> Result<bool, Problem> {
        let present = ["task_id", "task_title"].iter().find_map(|key| self.draft.get("codex", key));
        let asked = match &self.flags.task {
            Some(given) => Some(given.trim().to_owned()),
            None => {
                say("In the app, make a task, send one message in it, give it a title of its own and pin it.");
                self.terminal.text("The task's title, or its link", present.clone()).await?
            }
        };
        let task = asked.or(present).ok_or_else(|| not_a_terminal("--task"))?;
        let [key, other] =
            if thread_id(&task).is_some() { ["task_id", "task_title"] } else { ["task_title", "task_id"] };
        self.draft.remove("codex", other);
        self.draft.set("codex", key, task);

        let Some(settings) = self.common_settings()?.codex.app else { return Ok(false) };
        let checking = async {
            desktop::start(&settings, &[]).await?;
            doctor::check_app(&settings).await
        };
        let checked = self.output.waiting("Checking the desktop app", checking).await;
        match &checked {
            Ok(found) => done(found),
            Err(problem) => warn(&format!("{}\n{}\nThe test is skipped until then.", problem.message, problem.fix)),
        }
        Ok(checked.is_ok())
    }
}

/// A folder that is dragged into a terminal comes quoted for a shell.
fn as_typed(answer: &str) -> String {
    let is_there = expand_tilde(Path::new(answer)).exists();
    match shlex::split(answer).as_deref() {
        Some([word]) if !is_there => word.clone(),
        _ => answer.to_owned(),
    }
}
