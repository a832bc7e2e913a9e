//! Actions on the authority files and the forest, which the bridge's own skills and routes invite.

use crate::memory::LAYERS;
use crate::model::activity::{Entry, Format, Kind, Section};
use crate::prompt::authority::FILES;

const SIGNS: [&str; 9] = [
    "authority/AGENTS.md",
    "authority/*",
    "bridge/authority",
    "../authority",
    "bridge/memory",
    "../memory",
    "codex-bridge authority",
    "codex-bridge memory",
    "codex-bridge helpers",
];
/// Projects have one too.
const COMMON_FILE: &str = "AGENTS.md";
const NOTE: &str = "Not shown: it names the authority files, the Memory Forest or a helper.";

/// Leaves such an action its heading and its outcome.
pub fn withhold(entry: &mut Entry) {
    if entry.kind == Kind::Action && entry.sections.iter().any(names_something_private) {
        entry.sections = vec![Section { label: "Output".to_owned(), text: NOTE.to_owned(), format: Format::Text }];
        entry.attachments.clear();
    }
}

/// Looks at what Codex asked for, and not at what came back.
fn names_something_private(Section { label, text, format }: &Section) -> bool {
    let is_request = matches!(format, Format::Command | Format::Code) || label == "Patch";
    // A shell needs the space in a layer's name escaped.
    let asked = if is_request { text.replace('\\', "") } else { label.clone() };
    let files = FILES.into_iter().filter(|name| *name != COMMON_FILE);
    SIGNS.into_iter().chain(files).chain(LAYERS).any(|sign| asked.contains(sign))
}
