//! The data on an approval's buttons, for providers that give back one string.

use crate::model::approval::Decision;
use crate::model::command::Command;
use crate::model::ids::ApprovalCode;

const BUTTONS: [(&str, &str, Decision); 2] = [("Approve", "ok:", Decision::Approve), ("Deny", "no:", Decision::Deny)];

/// Each button's label and data.
pub fn for_approval(code: &ApprovalCode) -> [(&'static str, String); 2] {
    BUTTONS.map(|(label, prefix, _)| (label, format!("{prefix}{code}")))
}

pub fn command(data: &str) -> Option<Command> {
    BUTTONS.into_iter().find_map(|(_, prefix, decision)| {
        Some(Command::Decide(decision, Some(ApprovalCode::typed(data.strip_prefix(prefix)?))))
    })
}
