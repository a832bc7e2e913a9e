//! The models that Codex lists, and what the owner chose among them from a chat.

use super::{Db, Result};
use crate::model::ids::SessionId;
use crate::model::session::SessionRecord;
use crate::model::tuning::{ListedModel, Tuning};

const MODELS: &str = "models";

impl Db<'_> {
    pub fn models(&self) -> Result<Vec<ListedModel>> {
        Ok(self.fact(MODELS)?.unwrap_or_default())
    }

    pub fn save_models(&self, models: &[ListedModel]) -> Result<()> {
        self.set_fact(MODELS, models)
    }

    pub fn choose_model(&self, session: SessionId, model: Option<&str>, before_fast: Option<&str>) -> Result<()> {
        let sql = "UPDATE sessions SET model = ?, model_before_fast = ? WHERE id = ?";
        self.execute(sql, (model, before_fast, session)).map(drop)
    }

    pub fn choose_effort(&self, model: &str, effort: &str) -> Result<()> {
        self.set_fact(&format!("effort of {model}"), effort)
    }

    /// Leaves the fast model, and returns the one that the session is back on.
    pub fn leave_fast_model(&self, session: &SessionRecord) -> Result<Option<String>> {
        let Some(before) = &session.model_before_fast else { return Ok(None) };
        // The configured model goes on following the configuration.
        let is_configured = self.readings(session.id)?.tuning.is_some_and(|tuning| tuning.model == *before);
        self.choose_model(session.id, (!is_configured).then_some(before), None).map(|()| Some(before.clone()))
    }

    /// What the session's next turn runs with, where the chat may choose. Codex keeps an effort
    /// when the model changes, so one is always named.
    pub fn tuning(&self, session: &SessionRecord) -> Result<Option<Tuning>> {
        let configured = self.readings(session.id)?.tuning;
        let Some(model) = session.model.clone().or_else(|| configured.as_ref().map(|it| it.model.clone())) else {
            return Ok(None);
        };
        let (chosen, models) = (self.fact::<String>(&format!("effort of {model}"))?, self.models()?);
        let configured = configured.filter(|it| it.model == model).and_then(|it| it.effort);
        let listed = ListedModel::find(&models, &model);
        let chosen = chosen.filter(|effort| listed.is_none_or(|listed| listed.efforts.contains(effort)));
        let effort = chosen.or(configured).or_else(|| listed.map(|listed| listed.default_effort.clone()));
        Ok(Some(Tuning { model, effort }))
    }
}
