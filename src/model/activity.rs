//! A session as the activity view shows it. These are the shapes of its JSON.

use serde::Serialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// The project has no session yet.
    #[default]
    Waiting,
    Working,
    Idle,
    Interrupted,
    NeedsInput,
    Unavailable,
}

/// Where the session stood at its last record.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Standing {
    pub status: Status,
    pub last_activity: Option<String>,
    pub info: Info,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Info {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    User,
    Agent,
    Thinking,
    Action,
    Plan,
    #[default]
    Activity,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Running,
    /// Codex went on while the command was still running.
    Background,
    Completed,
    Failed,
    Declined,
    Interrupted,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub kind: Kind,
    /// Markdown, but for an action or an activity, where it is a plain heading.
    pub text: String,
    pub timestamp: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shell: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sections: Vec<Section>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Section {
    pub label: String,
    pub text: String,
    pub format: Format,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Command,
    Code,
    Diff,
    Text,
}

#[derive(Clone, Debug, Serialize)]
pub struct Attachment {
    pub id: String,
    pub kind: AttachmentKind,
    pub label: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AttachmentKind {
    Image,
    Audio,
    /// Named, and never fetched.
    Reference,
}

impl Entry {
    pub fn new(kind: Kind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into(), ..Self::default() }
    }

    pub fn ended(self, outcome: Outcome) -> Self {
        Self { outcome: Some(outcome), ..self }
    }

    /// Adds a section, unless it is blank.
    pub fn with(mut self, label: &str, format: Format, text: String) -> Self {
        if !text.trim_start().is_empty() {
            self.sections.push(Section { label: label.to_owned(), text, format });
        }
        self
    }

    pub fn is_prose(&self) -> bool {
        !matches!(self.kind, Kind::Action | Kind::Activity)
    }

    /// Everything in it that came from Codex's record.
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let sections = self.sections.iter_mut().flat_map(|section| [&mut section.label, &mut section.text]);
        let labels = self.attachments.iter_mut().map(|attachment| &mut attachment.label);
        [&mut self.text].into_iter().chain(&mut self.shell).chain(sections).chain(labels)
    }
}
