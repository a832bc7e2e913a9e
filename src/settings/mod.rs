//! The home, its private files, and validated settings.

pub mod codex;
pub mod context;
pub mod draft;
mod home;
pub mod media;
pub mod notifications;
pub mod private;
mod salvage;
mod secrets;
mod source;
mod spaces;
pub mod transports;

use std::num::NonZeroU32;
use std::time::Duration;

pub use codex::{ApprovalPolicy, CodexSettings, WhenBusy};
use context::ContextSettings;
pub use home::{Home, Instance, expand_tilde};
use media::{MediaSettings, TranscriptionSettings};
use notifications::NotificationSettings;
pub use salvage::secrets_in;
pub use secrets::Secrets;
pub use source::MISSING_SETTING;
use source::{Section, Source};
pub use spaces::plain_outside_quotes;
use transports::TransportSettings;

use crate::model::problem::Problem;
use crate::model::reply::Mode;

/// The commented file that `setup` writes.
pub const EXAMPLE_CONFIG: &str = include_str!("../../examples/config.toml");
const MAX_CONFIG_BYTES: u64 = 1 << 20;

#[derive(Debug)]
pub struct Settings {
    pub bridge: BridgeSettings,
    pub codex: CodexSettings,
    pub context: ContextSettings,
    pub audit: AuditSettings,
    pub media: MediaSettings,
    pub notifications: Option<NotificationSettings>,
    pub transcription: Option<TranscriptionSettings>,
    pub transports: TransportSettings,
}

#[derive(Clone, Debug)]
pub struct BridgeSettings {
    pub port: u16,
    pub mode: Mode,
    pub max_age: Duration,
    pub identifiers_in_prompt: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct AuditSettings {
    pub retention: Duration,
    pub max_rows: NonZeroU32,
}

fn config_text(home: &Home) -> Result<String, Problem> {
    home.check()?;
    let text = private::read_text(&home.config(), MAX_CONFIG_BYTES).map_err(|flaw| flaw.problem(&home.config()))?;
    Ok(plain_outside_quotes(&text))
}

fn variables() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os().map(|(name, value)| (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned()))
}

impl Settings {
    /// Reads the home's `config.toml`, with the process's `CODEX_BRIDGE__` variables over it.
    pub fn load(home: &Home) -> Result<Self, Problem> {
        Self::parse(&config_text(home)?, variables(), home)
    }

    #[cfg(test)]
    pub fn for_fake(fake: &dyn testkit::contract::Provider) -> TransportSettings {
        Self::parse(&fake.settings(), std::iter::empty(), &Home::at("/bridge".into())).unwrap().transports
    }

    fn parse(text: &str, variables: impl Iterator<Item = (String, String)>, home: &Home) -> Result<Self, Problem> {
        let mut source = Source::new(text, variables)?;
        let settings = Self {
            bridge: source.section("bridge").read(BridgeSettings::read)?,
            codex: source.section("codex").read(|section| CodexSettings::read(section, home))?,
            context: ContextSettings::read(&mut source, home)?,
            audit: source.section("audit").read(AuditSettings::read)?,
            media: source.section("media").read(MediaSettings::read)?,
            notifications: source.read_if_present("notifications", NotificationSettings::read)?,
            transcription: source.read_if_present("transcription", TranscriptionSettings::read)?,
            transports: TransportSettings::read(&mut source)?,
        };
        source.finish()?;
        Ok(settings)
    }

    pub fn secrets(&self, instance: &Instance) -> Secrets {
        self.secrets_with([instance.operator_token.clone(), instance.view_token.clone()])
    }

    pub fn secrets_with(&self, tokens: impl IntoIterator<Item = secrecy::SecretString>) -> Secrets {
        Secrets::new(self.configured_secrets().into_iter().chain(tokens))
    }

    fn configured_secrets(&self) -> Vec<secrecy::SecretString> {
        let api_key = self.transcription.as_ref().and_then(|transcription| transcription.api_key.clone());
        let for_events = self.notifications.as_ref().map(|notifications| notifications.secret.clone());
        self.transports.secrets().into_iter().chain(api_key).chain(for_events).collect()
    }
}

impl BridgeSettings {
    fn read(section: &mut Section) -> Result<Self, Problem> {
        Ok(Self {
            port: section.parsed("port", "a port number from 0 to 65535")?.unwrap_or(3099),
            mode: section.choice("mode")?.unwrap_or(Mode::Review),
            max_age: section.duration("max_age")?.unwrap_or(Duration::from_secs(3600)),
            identifiers_in_prompt: section.parsed("identifiers_in_prompt", "true or false")?.unwrap_or(false),
        })
    }
}

impl AuditSettings {
    fn read(section: &mut Section) -> Result<Self, Problem> {
        Ok(Self {
            retention: section.duration("retention")?.unwrap_or(Duration::from_secs(90 * 24 * 3600)),
            max_rows: section
                .parsed("max_rows", "a number above 0")?
                .unwrap_or(const { NonZeroU32::new(25_000).unwrap() }),
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const TELEGRAM: &str = "[telegram]\nbot_token = \"55:hunter2hunter2\"\nowner_id = 1\nchat_id = 1\n";

    fn parse(text: &str, variables: &[(&str, &str)]) -> Result<Settings, Problem> {
        let variables = variables.iter().map(|(name, value)| (name.to_string(), value.to_string()));
        Settings::parse(text, variables, &Home::at("/bridge".into()))
    }

    #[test]
    fn the_example_states_the_defaults() {
        let defaults = parse("", &[]).unwrap();
        assert_eq!((defaults.bridge.mode, defaults.bridge.port), (Mode::Review, 3099));
        assert_eq!(format!("{:?}", parse(EXAMPLE_CONFIG, &[]).unwrap()), format!("{defaults:?}"));
    }

    #[test]
    fn every_commented_key_of_the_example_is_accepted() {
        let uncommented: Vec<&str> =
            EXAMPLE_CONFIG.lines().map(|line| line.strip_prefix("# ").unwrap_or(line)).collect();
        assert!(parse(&uncommented.join("\n"), &[]).unwrap().transports.telegram.unwrap().webhook_secret.is_some());
    }

    #[test]
    fn case_spaces_and_quoted_numbers_mean_the_same() {
        let messy =
            "[Bridge]\r\nMode = ' Full '\r\nport = '80'\r\nmax_age = '2 Hours'\r\n[CODEX]\r\nsandbox = 'Read_Only'\r\n";
        let clean = "[bridge]\nmode = 'full'\nport = 80\nmax_age = '2h'\n[codex]\nsandbox = 'read-only'\n";
        assert_eq!(format!("{:?}", parse(messy, &[]).unwrap()), format!("{:?}", parse(clean, &[]).unwrap()));
    }

    #[test]
    fn variables_override_the_file() {
        let variables = [
            ("CODEX_BRIDGE__BRIDGE__MODE", "full"),
            ("CODEX_BRIDGE__CODEX__MODEL", "007"),
            ("CODEX_BRIDGE__CODEX__PASS_ENV", "A, B"),
            ("CODEX_BRIDGE_HOME", "/elsewhere"),
        ];
        let settings = parse("[Bridge]\nMode = 'review'", &variables).unwrap();
        assert_eq!(settings.bridge.mode, Mode::Full);
        assert_eq!(settings.codex.model.as_deref(), Some("007"));
        assert_eq!(settings.codex.pass_env, ["A", "B"]);
    }

    #[test]
    fn errors_name_the_key_and_never_the_value() {
        for (text, named) in [
            (TELEGRAM.replace("owner_id = 1\n", ""), "telegram.owner_id"),
            (TELEGRAM.replace("chat_id = 1\n", ""), "telegram.chat_id"),
            (TELEGRAM.replace("owner_id = 1", "owner_id = [1, 2]"), "telegram.owner_id"),
            (TELEGRAM.replace("chat_id = 1", "chat_id = '1,2'"), "telegram.chat_id"),
            (TELEGRAM.replace("owner_id = 1", "owner_id = 'hunter2'"), "telegram.owner_id"),
            (TELEGRAM.replace("owner_id = 1", "owner_id = 1.5"), "telegram.owner_id"),
            (TELEGRAM.replace("55:", ""), "telegram.bot_token"),
            (TELEGRAM.replace("bot_token", "bot_tokne"), "telegram.bot_tokne"),
            (TELEGRAM.replace("2\"", "2"), "line 2"),
            (TELEGRAM.replace("telegram", "telegarm"), "telegarm"),
            (format!("{TELEGRAM}api_base = 'http://example.com/hunter2'"), "telegram.api_base"),
            (format!("{TELEGRAM}webhook_url = 'https://example.com/hunter2'"), "telegram.webhook_secret"),
            ("[telegram]".into(), "telegram.bot_token"),
            ("[bridge]\nmode = 'hunter2'".into(), "bridge.mode"),
            ("[bridge]\nmode = 'full'\nMODE = 'review'".into(), "bridge.mode"),
            ("[bridge]\nport = 70000".into(), "bridge.port"),
            ("[bridge]\nmax_age = '-1h'".into(), "bridge.max_age"),
            ("[codex]\nmodel = 5.10".into(), "codex.model"),
            ("[codex]\npass_env = ['CODEX_BRIDGE__TELEGRAM__BOT_TOKEN']".into(), "codex.pass_env"),
            ("mode = 'full'".into(), "mode"),
        ] {
            let error = parse(&text, &[]).unwrap_err().to_string();
            assert!(error.contains(named) && !error.contains("hunter2"), "{text}\n{error}");
        }
    }

    #[test]
    fn a_missing_key_has_a_code_of_its_own() {
        let codes = ["[telegram]", "[telegram]\nbot_tokne = 'x'"].map(|text| parse(text, &[]).unwrap_err().code);
        assert_eq!(codes, [MISSING_SETTING, "invalid_settings"]);
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_damaged_file_never_shows_the_token(at in 0..TELEGRAM.len(), damage in "[\"'=\\[\\]\n .#\\\\]{1,2}") {
            let text = format!("{}{damage}{}", &TELEGRAM[..at], &TELEGRAM[at..]);
            let shown = format!("{:?}", parse(&text, &[]));
            prop_assert!(!shown.contains("hunter2"), "{}", shown);
        }
    }
}
