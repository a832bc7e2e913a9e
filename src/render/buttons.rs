//! Which buttons go under which message.

use super::quoting::{excerpt, reveal_hidden};
use crate::model::approval::{ApprovalKind, ApprovalRequest};
use crate::model::button::Button;
use crate::model::ids::ApprovalCode;
use crate::model::session::ListedThread;

pub const DETACH: &str = "/detach";

pub fn for_request(code: &ApprovalCode, request: &ApprovalRequest) -> Vec<Button> {
    let deny = |label| Button::new(label, format!("/deny {code}"));
    let options = match &request.fields[..] {
        [] => {
            let (yes, no) = if request.kind == ApprovalKind::Question { ("Yes", "No") } else { ("Approve", "Deny") };
            let lasting = request.can_last.then(|| Button::new("For this session", format!("/approve {code} session")));
            let once = Button::new(yes, format!("/approve {code}"));
            return [once].into_iter().chain(lasting).chain([deny(no)]).collect();
        }
        [only] => only.shortcuts(),
        // One press could not answer them all.
        _ => Vec::new(),
    };
    let answer = |(label, typed)| Button::new(excerpt(&reveal_hidden(label)), format!("/answer {code} {typed}"));
    options.into_iter().map(answer).chain([deny("Skip")]).zip(0..).map(|(button, row)| button.in_row(row)).collect()
}

/// They name each session by its id, so they outlast the list's numbers.
pub fn for_listing(threads: &[ListedThread]) -> Vec<Button> {
    let row = |(ListedThread { id, .. }, number): (&ListedThread, usize)| {
        let attach = Button::new(format!("Attach {number}"), format!("/attach {id}"));
        let start = Button::new(format!("Start turn in {number}…"), format!("/resume {id}"));
        [attach.in_row(number), Button { asks_for_prompt: true, ..start.in_row(number) }]
    };
    threads.iter().zip(1..).flat_map(row).collect()
}

pub fn for_chat_thread() -> Vec<Button> {
    vec![Button::new("Detach", DETACH)]
}
