//! The keys of `[codex]` that concern the desktop app.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::PathBuf;

use crate::model::ids::ThreadId;
use crate::model::problem::Problem;
use crate::settings::Home;
use crate::settings::source::Section;

/// Not 9229, which is also the port of Node's inspector.
const DEFAULT_DEBUG_PORT: u16 = 9339;
const MAIN_WINDOW: &str = "app://-/index.html";

/// All that the bridge assumes about the app's page. Each entry is a setting of the same name.
const SELECTORS: [(&str, &str); 19] = [
    ("selector_hidden", r#"[data-app-shell-active-page="false"], [hidden], [inert], [aria-hidden="true"]"#),
    ("selector_row", "[data-app-action-sidebar-thread-row]"),
    ("selector_pinned_row", r#"[data-app-action-sidebar-thread-pinned="true"]"#),
    ("selector_active_row", r#"[data-app-action-sidebar-thread-active="true"]"#),
    ("selector_composer", "[data-codex-composer-root]"),
    ("selector_home_composer", r#"[data-composer-placement="home"]"#),
    ("selector_editor", r#".ProseMirror[contenteditable="true"][data-codex-composer="true"]"#),
    ("selector_button", "button.size-token-button-composer"),
    ("selector_model", r#"[data-codex-intelligence-trigger][data-composer-navigation-target="reasoning"]"#),
    ("selector_card", "[data-codex-approval-surface], [data-codex-composer-request-navigation]"),
    ("selector_transcript", "[data-content-search-turn-key], [data-user-message-bubble]"),
    ("attribute_row_id", "data-app-action-sidebar-thread-id"),
    ("attribute_row_title", "data-app-action-sidebar-thread-title"),
    ("attribute_task", "data-above-composer-conversation-id"),
    ("attribute_effort", "data-selected-reasoning-effort"),
    ("labels_send", "Send"),
    ("labels_stop", "Stop, Anhalten"),
    ("labels_follow_up", "Steer, Queue"),
    ("labels_effort", "None, Minimal, Low, Medium, High, Extra High=xhigh, Max"),
];

#[derive(Clone, Debug)]
pub struct AppSettings {
    pub binding: Binding,
    pub debug_port: u16,
    pub path: Option<PathBuf>,
    pub page_url: String,
    pub expected_model: Option<String>,
    pub expected_effort: Option<String>,
    pub selectors: BTreeMap<&'static str, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Binding {
    TaskId(ThreadId),
    PinnedTitle(String),
}

impl AppSettings {
    /// `None` unless `is_chosen`. The keys may stay in the file while the other backend is in use.
    pub(super) fn read(section: &mut Section, home: &Home, is_chosen: bool) -> Result<Option<Self>, Problem> {
        let (task_id, task_title) = (section.text("task_id")?, section.text("task_title")?);
        let debug_port = section.parsed::<NonZeroU16>("debug_port", "a port number from 1 to 65535")?;
        let path = section.text("app_path")?.map(|path| home.resolve(&path));
        let page_url = section.text("page_url")?.unwrap_or_else(|| MAIN_WINDOW.to_owned());
        let (expected_model, expected_effort) = (section.text("expected_model")?, section.text("expected_effort")?);
        let selectors = SELECTORS
            .into_iter()
            .map(|(key, default)| Ok((key, section.text(key)?.unwrap_or_else(|| default.to_owned()))))
            .collect::<Result<_, Problem>>()?;
        if !is_chosen {
            return Ok(None);
        }
        if !is_local_page(&page_url) {
            return Err(section.invalid("page_url", "an app:// address, or an http one on 127.0.0.1"));
        }
        let binding = match (task_id, task_title) {
            (Some(id), None) => Binding::TaskId(
                thread_id(&id)
                    .ok_or_else(|| section.invalid("task_id", "a task's id, or its codex://threads/ link"))?,
            ),
            (None, Some(title)) => Binding::PinnedTitle(title),
            (None, None) => return Err(section.missing("task_id or codex.task_title")),
            (Some(_), Some(_)) => return Err(section.invalid("task_id", "left out when codex.task_title is set")),
        };
        let debug_port = debug_port.map_or(DEFAULT_DEBUG_PORT, NonZeroU16::get);
        Ok(Some(Self { binding, debug_port, path, page_url, expected_model, expected_effort, selectors }))
    }
}

/// The app's own browser shows websites on the same debug port.
fn is_local_page(address: &str) -> bool {
    url::Url::parse(address)
        .is_ok_and(|url| url.scheme() == "app" || (url.scheme() == "http" && url.host_str() == Some("127.0.0.1")))
}

/// The UUID, as it is or in a form that the app shows.
pub fn thread_id(text: &str) -> Option<ThreadId> {
    let text = text.to_lowercase();
    let id = ["codex://threads/", "local:"].iter().find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(&text);
    let is_uuid =
        id.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && id.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    is_uuid.then(|| ThreadId(id.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Settings;

    const ID: &str = "01a2d757-204b-7033-87ce-c15698136435";

    fn parse(keys: &str) -> Result<AppSettings, Problem> {
        let text = format!("[codex]\nbackend = 'app'\n{keys}");
        Ok(Settings::parse(&text, std::iter::empty(), &Home::at("/bridge".into()))?.codex.app.unwrap())
    }

    #[test]
    fn a_task_id_is_taken_in_every_form_that_the_app_shows() {
        for form in [ID.to_uppercase(), format!(" local:{ID}"), format!("codex://threads/{ID}")] {
            assert_eq!(parse(&format!("task_id = '{form}'")).unwrap().binding, Binding::TaskId(ThreadId(ID.into())));
        }
    }

    #[test]
    fn exactly_one_binding_and_a_local_page_are_required() {
        for (keys, named) in [
            (String::new(), "codex.task_id or codex.task_title"),
            (format!("task_id = '{ID}'\ntask_title = 'Bridge'"), "left out"),
            ("task_id = 'Bridge'".into(), "codex.task_id"),
            ("task_title = 'Bridge'\npage_url = 'https://example.com/'".into(), "codex.page_url"),
            ("task_title = 'Bridge'\ndebug_port = 0".into(), "codex.debug_port"),
        ] {
            assert!(parse(&keys).unwrap_err().message.contains(named), "{keys}");
        }
    }
}
