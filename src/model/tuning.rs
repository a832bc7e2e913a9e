//! The model and reasoning effort of a turn, and the check against what Codex lists.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tuning {
    pub model: String,
    pub effort: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ListedModel {
    pub id: String,
    pub is_hidden: bool,
    pub efforts: Vec<String>,
    pub default_effort: String,
}

impl ListedModel {
    pub fn find<'a>(models: &'a [Self], id: &str) -> Option<&'a Self> {
        models.iter().find(|model| model.id.eq_ignore_ascii_case(id))
    }

    /// Reads `id`, `id effort` or `id-effort`.
    pub fn choose<'a, 'w>(models: &'a [Self], words: &'w str) -> Option<(&'a Self, Option<&'w str>)> {
        if let Some(model) = Self::find(models, words) {
            return Some((model, None));
        }
        let (id, effort) = words.split_once(char::is_whitespace).or_else(|| words.rsplit_once('-'))?;
        Some((Self::find(models, id)?, Some(effort.trim())))
    }
}
