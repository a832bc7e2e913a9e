//! What can be wrong with the desktop app, as sentences with a next step.

use serde::Deserialize;

use crate::codex::envelope::PLAIN_TEXT;
use crate::codex::turn_error::quote;
use crate::model::problem::Problem;

const OPEN_APP: &str = "Quit the app if it is running, then run `codex-bridge open app`.";

/// Why the page script did nothing.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Obstacle {
    WrongWindow,
    TitleMissing,
    TitleAmbiguous,
    TitleMoved,
    WrongTask,
    BusyElsewhere,
    Card,
    NoEditor,
    NoButton,
    Draft,
    Busy,
    NoModelButton,
    WrongModel,
    WrongEffort,
    NoFocus,
    TextAltered,
    ButtonNotReady,
}

impl Obstacle {
    /// `model` is the label of the app's model button.
    pub fn problem(self, model: Option<&str>) -> Problem {
        let wrong = |what| format!("The task is set to “{}”, which is not the expected {what}.", model.unwrap_or("?"));
        let (wrong_model, wrong_effort) = (wrong("model"), wrong("effort"));
        let (message, fix) = match self {
            Self::WrongWindow => ("The app's main window shows something else.", OPEN_APP),
            Self::TitleMissing => (
                "The app's sidebar shows no pinned task with the bound title.",
                "Open the sidebar and pin the task, or correct `codex.task_title`.",
            ),
            Self::TitleAmbiguous => {
                ("Several pinned tasks have the bound title.", "Rename or unpin all but one, or use `codex.task_id`.")
            }
            Self::TitleMoved => ("Another task now has the bound title.", "The bridge binds to that one."),
            Self::WrongTask => (
                "The app does not show the bound task, and it cannot be opened from the sidebar.",
                "Open the task in the app, and pin it.",
            ),
            Self::BusyElsewhere => (
                "The app shows another task, with a draft or a request waiting in it.",
                "Finish that, or open the bound task in the app.",
            ),
            Self::Card => ("Codex waits for an approval or an answer in the app.", "Answer it at the computer."),
            Self::NoEditor => {
                ("The task has no composer, or more than one.", "If the app has changed, set `codex.selector_editor`.")
            }
            Self::NoButton => {
                ("The composer has no send button.", "If the app has changed, set `codex.selector_button`.")
            }
            Self::Draft => ("The task's composer holds a draft of yours.", "Send or clear it in the app."),
            Self::Busy => ("The app shows a turn running in the task.", "Wait for it, or stop it in the app."),
            Self::NoModelButton => {
                ("The app does not show the task's model.", "If the app has changed, set `codex.selector_model`.")
            }
            Self::WrongModel => (&*wrong_model, "Change it in the app, or correct `codex.expected_model`."),
            Self::WrongEffort => (&*wrong_effort, "Change it in the app, or correct `codex.expected_effort`."),
            Self::NoFocus => ("The composer takes no input.", "Close any dialog in the app."),
            Self::TextAltered => ("The composer changed the text, so it was not sent.", PLAIN_TEXT),
            Self::ButtonNotReady => ("The app's send button stayed disabled.", "See in the app what it waits for."),
        };
        Problem::new(&format!("app_{self}"), message, fix)
    }
}

pub fn unreachable(port: u16) -> Problem {
    Problem::new("app_unreachable", format!("The Codex app is closed, or has no debug port at {port}."), OPEN_APP)
}

pub fn no_window(port: u16) -> Problem {
    let message = format!("What listens on port {port} has no main window of the Codex app.");
    Problem::new("app_no_window", message, "Open the app's window, or choose another `codex.debug_port`.")
}

pub fn unresponsive() -> Problem {
    Problem::new("app_unresponsive", "The Codex app's window does not respond.", "Restart the app if this lasts.")
}

pub fn script_failed(detail: &str) -> Problem {
    let message = format!("The app's page cannot be read: {}", quote(detail.lines().next().unwrap_or_default()));
    Problem::new("app_page_unreadable", message, "Check any selectors that you have set under `[codex]`.")
}

pub fn no_rollout() -> Problem {
    Problem::new(
        "app_no_rollout",
        "Codex has no log of the bound task, so its answers could not be read.",
        "Send one message in the task at the computer, and check that the app and the bridge use the same CODEX_HOME.",
    )
}

pub fn too_long(limit: usize) -> Problem {
    let message = format!("With the authority files, the message is over Codex's limit of {limit} characters.");
    Problem::new("prompt_too_long", message, "Send it as a file.")
}

pub fn no_turn_shown() -> Problem {
    Problem::new("app_no_turn", "The app shows no running turn.", "The bridge keeps trying.")
}

pub fn unfinished() -> Problem {
    Problem::new(crate::codex::UNFINISHED, "The app may still be working on the message.", "The bridge waits for it.")
}

pub fn queued() -> Problem {
    Problem::new(
        "app_queued",
        "The app holds the message but has not run it yet.",
        "If its queue is paused, resume it or remove the message there.",
    )
}

pub fn unconfirmed() -> Problem {
    Problem::new(
        "app_unconfirmed",
        "The message was handed to the app, but Codex has no record of it.",
        "Look at the task before you retry.",
    )
}

pub fn other_task() -> Problem {
    Problem::new("app_other_task", "It was sent before the bridge was bound to this task.", "Look at the earlier one.")
}
