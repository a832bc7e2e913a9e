pub mod app;

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;

use self::app::AppSettings;
use super::Home;
use super::source::Section;
use crate::model::problem::Problem;
use crate::model::turn::Sandbox;

#[derive(Clone, Debug)]
pub struct CodexSettings {
    /// Present with the `app` backend, and only then.
    pub app: Option<AppSettings>,
    pub bin: PathBuf,
    pub cwd: PathBuf,
    pub sandbox: Option<Sandbox>,
    pub approval_policy: Option<ApprovalPolicy>,
    pub model: Option<String>,
    /// Whether `/model`, `/effort` and `/spark` may change anything.
    pub model_from_chat: bool,
    pub fast_model: Option<String>,
    /// The other folders that `/project` offers.
    pub projects: Vec<PathBuf>,
    pub park_after: Duration,
    pub when_busy: WhenBusy,
    pub stall_timeout: Duration,
    pub pass_env: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
enum BackendKind {
    Server,
    App,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ApprovalPolicy {
    OnRequest,
    Untrusted,
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum WhenBusy {
    Queue,
    Steer,
}

impl CodexSettings {
    pub(super) fn read(section: &mut Section, home: &Home) -> Result<Self, Problem> {
        // A bare name is looked up on PATH.
        let locate = |bin: String| if bin.contains('/') { home.resolve(&bin) } else { bin.into() };
        let pass_env = section.list("pass_env")?;
        if pass_env.iter().any(|name| name.to_uppercase().starts_with("CODEX_BRIDGE")) {
            return Err(section.invalid("pass_env", "free of the bridge's own variables"));
        }
        let uses_app = section.choice("backend")? == Some(BackendKind::App);
        Ok(Self {
            app: AppSettings::read(section, home, uses_app)?,
            bin: section.text("bin")?.map_or_else(|| Path::new("codex").to_owned(), locate),
            cwd: section.text("cwd")?.map_or_else(|| home.workspace(), |cwd| home.resolve(&cwd)),
            sandbox: section.choice("sandbox")?,
            approval_policy: section.choice("approval_policy")?,
            model: section.text("model")?,
            model_from_chat: section.parsed("model_from_chat", "true or false")?.unwrap_or(false),
            fast_model: section.text("fast_model")?,
            projects: section.list("projects")?.iter().map(|folder| home.resolve(folder)).collect(),
            park_after: section.duration("park_after")?.unwrap_or(Duration::from_secs(600)),
            when_busy: section.choice("when_busy")?.unwrap_or(WhenBusy::Queue),
            stall_timeout: section.duration("stall_timeout")?.unwrap_or(Duration::from_secs(900)),
            pass_env,
        })
    }
}
