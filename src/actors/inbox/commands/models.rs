//! Commands that show or choose the model and its effort.

use super::{Call, Outcome};
use crate::actors::store::Result;
use crate::model::tuning::{ListedModel, Tuning};
use crate::render::{escape, reports};

impl Call<'_> {
    /// What the next turn runs with.
    pub fn tuning(&self) -> Result<Option<Tuning>> {
        match self.obstacle() {
            None => self.db.tuning(&self.db.session(self.session.id)?),
            Some(_) => Ok(self.db.readings(self.session.id)?.tuning),
        }
    }

    fn obstacle(&self) -> Option<&'static str> {
        if self.session.is_attached {
            Some("An attached session keeps its own model: change it at the desk.")
        } else if !self.controls.codex.model_from_chat {
            Some("Changing the model from a chat is off. `codex.model_from_chat = true` allows it.")
        } else {
            None
        }
    }

    /// Runs `choose` with what Codex lists, where the chat may choose, and then shows where things stand.
    fn choosing(&self, choose: impl FnOnce(&[ListedModel], &Tuning) -> Result<Option<String>>) -> Result<Outcome> {
        let models = self.db.models()?;
        let note = match (self.obstacle(), self.tuning()?) {
            (Some(obstacle), _) => Some(obstacle.to_owned()),
            (None, Some(tuning)) if !models.is_empty() => choose(&models, &tuning)?,
            _ => Some("Codex has not listed its models yet. /health may say why.".to_owned()),
        };
        let lines: Vec<String> = self.tuning()?.iter().map(reports::model).chain(note).collect();
        Ok(lines.join("\n").into())
    }

    /// What is wrong with `level`, if anything.
    fn choose_effort(&self, model: &ListedModel, level: &str) -> Result<Option<String>> {
        if model.efforts.iter().any(|known| known == level) {
            return self.db.choose_effort(&model.id, level).map(|()| None);
        }
        let unchanged = if level.is_empty() { "" } else { "Nothing was changed. " };
        Ok(Some(format!("{unchanged}Efforts of {}: {}.", escape(&model.id), escape(&model.efforts.join(", ")))))
    }

    pub fn model(&self, words: &str) -> Result<Outcome> {
        self.choosing(|models, _| {
            if words == "default" {
                return self.db.choose_model(self.session.id, None, None).map(|()| None);
            }
            let Some((model, effort)) = ListedModel::choose(models, words) else {
                let shown: Vec<&str> = models.iter().filter(|model| !model.is_hidden).map(|model| &*model.id).collect();
                let unchanged =
                    if words.is_empty() { "" } else { "Codex lists no such model, so nothing was changed. " };
                return Ok(Some(format!("{unchanged}Choose from: {}, or default.", escape(&shown.join(", ")))));
            };
            let objection = effort.map(|level| self.choose_effort(model, level)).transpose()?.flatten();
            if objection.is_none() {
                self.db.choose_model(self.session.id, Some(&model.id), None)?;
            }
            Ok(objection)
        })
    }

    pub fn effort(&self, level: &str) -> Result<Outcome> {
        self.choosing(|models, now| match ListedModel::find(models, &now.model) {
            Some(model) => self.choose_effort(model, level),
            None => Ok(Some("Codex does not list this model, so its efforts are not known.".to_owned())),
        })
    }

    pub fn spark(&self) -> Result<Outcome> {
        self.choosing(|models, now| {
            if self.db.leave_fast_model(&self.session)?.is_some() {
                return Ok(None);
            }
            let Some(fast) = &self.controls.codex.fast_model else {
                return Ok(Some("No fast model is set. Name one in `codex.fast_model`.".to_owned()));
            };
            let Some(fast) = ListedModel::find(models, fast) else {
                return Ok(Some(format!("The fast model, {}, is not available, so this one stays.", escape(fast))));
            };
            self.db.choose_model(self.session.id, Some(&fast.id), Some(&now.model))?;
            Ok(Some("/spark switches back.".to_owned()))
        })
    }
}
