//! Markdown to styled text, splitting, and the bridge's own wording. All of it is pure.

mod markdown;
pub mod notices;
mod quoting;
mod split;

pub use quoting::{excerpt, fenced, reveal_hidden};
pub use split::split;

use crate::model::reply::{Capabilities, StyledText};

/// The messages that carry `markdown` on a transport. Rendering comes first because it changes
/// the length.
pub fn chunks(markdown: &str, limits: Capabilities) -> Vec<StyledText> {
    let styled = markdown::render(markdown);
    // Some Markdown, such as a lone link definition, renders as nothing.
    let visible = if styled.text.trim().is_empty() { StyledText::plain(markdown) } else { styled };
    split(&visible, limits)
}
