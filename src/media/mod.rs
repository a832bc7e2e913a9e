//! Files, transcripts and link cards, written once for all transports. Knows no chat and no actor.

mod address;
mod folders;
mod preview;
mod transcription;

pub use folders::{Folders, cannot_save};
pub use preview::{LinkCard, Previewer};
pub use transcription::Transcriber;
