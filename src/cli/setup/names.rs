//! The variables of codex-debug-bridge, codex-slack-bridge and imessage-codex-bridge.

use std::path::Path;

use crate::settings::draft::Value;
use crate::settings::expand_tilde;

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Text,
    /// The old bridge may have allowed several.
    OneOfList,
    /// The old bridge supplied the `+`.
    Phone,
    Number,
    Switch,
    Milliseconds,
    Path,
    /// A path, or a name on `PATH`.
    Program,
    /// An address that ended with this.
    Without(&'static str),
    /// An address that lacked this.
    With(&'static str),
    ApprovalPolicy,
}

/// The variable, the setting that it becomes, and how it was written.
pub const NAMES: &[(&str, &str, Form)] = &[
    ("BRIDGE_PORT", "bridge.port", Form::Number),
    ("INCLUDE_TRANSPORT_IDENTIFIERS_IN_PROMPT", "bridge.identifiers_in_prompt", Form::Switch),
    ("CODEX_BIN", "codex.bin", Form::Program),
    ("BRIDGE_CODEX_BIN", "codex.bin", Form::Program),
    ("CODEX_CWD", "codex.cwd", Form::Path),
    ("BRIDGE_DEFAULT_CWD", "codex.cwd", Form::Path),
    ("CODEX_MODEL", "codex.model", Form::Text),
    ("BRIDGE_CODEX_MODEL", "codex.model", Form::Text),
    ("BRIDGE_APPROVAL_POLICY", "codex.approval_policy", Form::ApprovalPolicy),
    ("CODEX_PREFERRED_THREAD_ID", "codex.task_id", Form::Text),
    ("CODEX_PREFERRED_THREAD_TITLE", "codex.task_title", Form::Text),
    ("CODEX_READY_MODEL_TEXT", "codex.expected_model", Form::OneOfList),
    ("CODEX_READY_REASONING_TEXT", "codex.expected_effort", Form::OneOfList),
    ("CODEX_APP_PATH", "codex.app_path", Form::Path),
    ("CONTEXT_HELPERS_MANIFEST", "helpers.manifest", Form::Path),
    ("OPENAI_API_KEY", "transcription.api_key", Form::Text),
    ("OPENAI_BASE_URL", "transcription.api_base", Form::With("/v1")),
    ("AUDIO_TRANSCRIPTION_MODEL", "transcription.model", Form::Text),
    ("NOTIFICATION_WEBHOOK_SECRET", "notifications.secret", Form::Text),
    ("BLUEBUBBLES_BASE_URL", "bluebubbles.api_base", Form::Without("/api/v1")),
    ("BLUEBUBBLES_PASSWORD", "bluebubbles.password", Form::Text),
    ("BLUEBUBBLES_WEBHOOK_SECRET", "bluebubbles.webhook_secret", Form::Text),
    ("ALLOWED_CHAT_GUIDS", "bluebubbles.chat_guid", Form::OneOfList),
    ("ALLOWED_HANDLES", "bluebubbles.owner_handle", Form::OneOfList),
    ("SENDBLUE_API_KEY", "sendblue.api_key", Form::Text),
    ("SENDBLUE_API_SECRET", "sendblue.api_secret", Form::Text),
    ("SENDBLUE_PHONE_NUMBER", "sendblue.number", Form::Phone),
    ("TRUSTED_PHONE_NUMBER", "sendblue.owner_number", Form::Phone),
    ("SENDBLUE_API_BASE", "sendblue.api_base", Form::Without("/api")),
    ("POLL_INTERVAL_MS", "sendblue.poll_interval", Form::Milliseconds),
    ("ENABLE_OUTBOUND_UNICODE_FORMATTING", "sendblue.unicode_styles", Form::Switch),
    ("SLACK_BOT_TOKEN", "slack.bot_token", Form::Text),
    ("SLACK_APP_TOKEN", "slack.app_token", Form::Text),
    ("SLACK_SIGNING_SECRET", "slack.signing_secret", Form::Text),
    ("BRIDGE_ALLOWED_USER_ID", "slack.owner_id", Form::OneOfList),
    ("BRIDGE_ALLOWED_CHANNEL_IDS", "slack.channel_id", Form::OneOfList),
    // These are the providers' usual names. Their owners come from pairing.
    ("TELEGRAM_BOT_TOKEN", "telegram.bot_token", Form::Text),
    ("TELEGRAM_WEBHOOK_SECRET", "telegram.webhook_secret", Form::Text),
    ("WHATSAPP_ACCESS_TOKEN", "whatsapp.access_token", Form::Text),
    ("WHATSAPP_APP_SECRET", "whatsapp.app_secret", Form::Text),
    ("WHATSAPP_VERIFY_TOKEN", "whatsapp.verify_token", Form::Text),
    ("WHATSAPP_PHONE_NUMBER_ID", "whatsapp.phone_number_id", Form::Text),
    ("TEAMS_APP_ID", "teams.app_id", Form::Text),
    ("TEAMS_APP_SECRET", "teams.app_secret", Form::Text),
    ("TEAMS_APP_PASSWORD", "teams.app_secret", Form::Text),
    ("TEAMS_TENANT_ID", "teams.tenant_id", Form::Text),
];

/// A section, the variable that switches it, and whether it is on without that.
pub const SWITCHES: &[(&str, &str, bool)] = &[
    ("helpers", "CONTEXT_HELPERS_ENABLED", false),
    ("transcription", "AUDIO_TRANSCRIPTION_ENABLED", false),
    ("notifications", "ENABLE_NOTIFICATION_WEBHOOK", true),
    ("bluebubbles", "BLUEBUBBLES_ENABLED", true),
    ("slack", "SLACK_ENABLED", true),
    ("telegram", "TELEGRAM_ENABLED", true),
    ("whatsapp", "WHATSAPP_ENABLED", true),
    ("teams", "TEAMS_ENABLED", true),
];

/// With the first setting, the second has this value, unless the file gives another.
pub const IMPLIED: &[(&str, &str, &str)] = &[
    ("codex.task_id", "codex.backend", "app"),
    ("codex.task_title", "codex.backend", "app"),
    ("transcription.api_key", "transcription.model", "gpt-4o-mini-transcribe"),
];

pub const AUTHORITY_FOLDER: &str = "BRIDGE_AUTHORITY_DIR";

/// Why a variable that matters has no counterpart.
pub const REASONS: &[(&str, &str)] = &[
    ("BRIDGE_TRUST_PROFILE", "`codex-bridge setup` offers full mode after its test"),
    ("BRIDGE_AUTO_SEND", "`codex-bridge setup` offers full mode after its test"),
    ("BRIDGE_HOST", "the bridge listens on loopback only"),
    ("NOTIFICATION_WEBHOOK_HOST", "the bridge listens on loopback only"),
    ("NOTIFICATION_WEBHOOK_PORT", "events go to /events on `bridge.port`"),
    ("NOTIFICATION_WEBHOOK_PATH", "events go to /events on `bridge.port`"),
    ("BRIDGE_USE_CAFFEINATE", "use `codex-bridge service install --keep-awake`"),
    ("CODEX_REMOTE_DEBUG_URL", "`codex-bridge open app` starts the app with a port of its own"),
    ("CONTEXT_HELPERS_TIMEOUT_MS", "each helper has its own `timeoutMs`"),
    ("CONTEXT_HELPERS_MAX_BYTES", "each helper has its own `maxBytes`"),
    ("DISCARD_BACKLOG_ON_START", "only what precedes the very first start is skipped"),
];

pub fn is_on(value: &str) -> bool {
    ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str())
}

impl Form {
    pub fn is_list(self) -> bool {
        matches!(self, Self::OneOfList | Self::Phone)
    }

    /// The error says why the value is left out.
    pub fn convert(self, value: &str, folder: &Path) -> Result<Value, &'static str> {
        Ok(match self {
            Self::Phone if !value.contains('+') => format!("+{value}").into(),
            Self::Number => value.parse::<i64>().map_err(|_| "it is not a number")?.into(),
            Self::Switch => is_on(value).into(),
            Self::Milliseconds => format!("{value}ms").into(),
            Self::Program if !value.contains('/') => value.into(),
            Self::Path | Self::Program => {
                let path = folder.join(expand_tilde(Path::new(value)));
                path.components().collect::<std::path::PathBuf>().display().to_string().into()
            }
            Self::Without(ending) => value.trim_end_matches('/').trim_end_matches(ending).into(),
            Self::With(ending) => format!("{}{ending}", value.trim_end_matches('/').trim_end_matches(ending)).into(),
            Self::ApprovalPolicy if value.eq_ignore_ascii_case("never") => {
                return Err("an import turns no approvals off");
            }
            Self::Text | Self::OneOfList | Self::Phone | Self::ApprovalPolicy => value.into(),
        })
    }
}
