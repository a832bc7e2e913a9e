//! What goes back to the owner, and what a transport can carry.

use std::ops::Range;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::button::ButtonLimits;
use super::ids::ReplyId;
use super::media::OutgoingFile;
use super::message::Conversation;

pub const MAX_REPLY_BYTES: usize = 4 << 20;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
    ToSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Mode {
    /// Nothing reaches a provider until the operator confirms it.
    Review,
    Full,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReplyKind {
    Answer,
    Notice,
    /// News of a turn that goes on, which the owner can do without.
    Progress,
    Approval,
    Notification,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, ToSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ReplyState {
    Pending,
    Queued,
    Sending,
    Sent,
    Failed,
    /// The provider may or may not have shown it.
    Unknown,
    Discarded,
}

impl ReplyState {
    pub fn is_under_way(self) -> bool {
        matches!(self, Self::Queued | Self::Sending)
    }

    pub fn waits_for_operator(self) -> bool {
        matches!(self, Self::Pending | Self::Failed | Self::Unknown)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Reply {
    pub id: ReplyId,
    pub conversation: Conversation,
    pub kind: ReplyKind,
    pub state: ReplyState,
    /// Markdown.
    pub text: String,
    /// Sent after the text.
    pub file: Option<OutgoingFile>,
    pub error: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
}

impl Reply {
    /// For a reader on this computer, who can open the file by its path.
    pub fn as_text(&self) -> String {
        let file = self.file.as_ref().map(|file| format!("\n[File: {}]", file.path.display())).unwrap_or_default();
        format!("{}{file}", self.text).trim_start_matches('\n').to_owned()
    }
}

/// A transport's limits, as data, so that shared code never matches on its name.
#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    /// In UTF-16 units of rendered text.
    pub max_chunk_length: usize,
    /// Zero where text cannot be styled.
    pub max_spans: usize,
    /// Where text cannot be styled, Unicode's bold and italic letters stand in.
    pub has_unicode_styles: bool,
    pub buttons: ButtonLimits,
    /// There is room for buttons beside every session of a list.
    pub has_list_buttons: bool,
    /// A longer approval gets its buttons in a message of their own.
    pub max_length_with_buttons: usize,
    pub max_webhook_bytes: usize,
    /// The provider's answer means only "accepted", and receipts follow.
    pub has_receipts: bool,
    /// Each message may be billed, so progress is not reported.
    pub is_metered: bool,
    /// Quick sends may show out of order, so the parts of a reply are numbered.
    pub may_reorder: bool,
    /// It can serve a [`Conversation::new_thread`], so each session gets a thread of its own.
    pub has_threads: bool,
}

impl Capabilities {
    /// Plain text, shown in order once the provider has answered.
    pub const BASIC: Self = Self {
        max_chunk_length: 4000,
        max_spans: 0,
        has_unicode_styles: false,
        buttons: ButtonLimits::NONE,
        has_list_buttons: false,
        max_length_with_buttons: usize::MAX,
        max_webhook_bytes: 1 << 20,
        has_receipts: false,
        is_metered: false,
        may_reorder: false,
        has_threads: false,
    };
}

/// Plain text with styled ranges: nothing in it can be taken for markup.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StyledText {
    pub text: String,
    /// Ordered by start.
    pub spans: Vec<Span>,
}

impl StyledText {
    pub fn plain(text: impl Into<String>) -> Self {
        Self { text: text.into(), spans: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Span {
    /// In bytes, as `start` and `end`.
    #[schema(value_type = Object)]
    pub range: Range<usize>,
    pub style: Style,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Style {
    Bold,
    Italic,
    Strikethrough,
    Quote,
    Link { url: String },
    Code,
    CodeBlock { language: Option<String> },
}
