//! What must stay out of a report that is made to be shared.

use crate::actors::transports::guides::GUIDES;
use crate::settings::draft::Draft;
use crate::settings::{Home, Secrets, Settings};

/// A shorter id would be masked inside ordinary words.
const SHORTEST_ID: usize = 5;

/// The secrets, and whatever names the owner, a chat or a task.
pub fn private_values(home: &Home, settings: &Settings, draft: &Draft) -> Secrets {
    let ids = GUIDES.iter().flat_map(|guide| {
        let keys = guide.fields.iter().map(|field| field.key).chain(guide.binding.iter().map(|(key, _)| *key));
        keys.map(|key| (guide.name, key))
    });
    let ids = ids.chain([("codex", "task_id"), ("codex", "task_title")]);
    let ids = ids.filter_map(|(section, key)| Some(draft.get(section, key)?.trim().to_owned()));
    settings.secrets_with(ids.filter(|id| id.len() >= SHORTEST_ID).map(Into::into).chain(home.tokens()))
}

/// Between quotes a shell would not expand `~`.
pub fn without_user_folder(text: &str) -> String {
    let Some(folder) = std::env::home_dir().filter(|folder| folder.parent().is_some()) else { return text.to_owned() };
    let folder = folder.components().as_path().display().to_string();
    text.replace(&format!("'{folder}/"), "~/'")
        .replace(&format!("\"{folder}/"), "~/\"")
        .replace(&format!("{folder}/"), "~/")
}
