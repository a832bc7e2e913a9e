use std::time::Duration;

use secrecy::SecretString;

use super::source::Section;
use crate::model::problem::Problem;

#[derive(Clone, Debug)]
pub struct MediaSettings {
    pub retention: Duration,
    pub link_previews: bool,
}

#[derive(Clone, Debug)]
pub struct TranscriptionSettings {
    pub api_base: String,
    /// A local server may need none.
    pub api_key: Option<SecretString>,
    pub model: String,
}

impl MediaSettings {
    pub(super) fn read(section: &mut Section) -> Result<Self, Problem> {
        Ok(Self {
            retention: section.duration("retention")?.unwrap_or(Duration::from_secs(7 * 24 * 3600)),
            link_previews: section.parsed("link_previews", "true or false")?.unwrap_or(false),
        })
    }
}

impl TranscriptionSettings {
    pub(super) fn read(section: &mut Section) -> Result<Self, Problem> {
        let api_key = section.text("api_key")?;
        // A shorter one would be masked inside ordinary words.
        if api_key.as_ref().is_some_and(|key| key.len() < 8 || !key.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(section.invalid("api_key", "at least 8 ASCII characters without spaces, or left out"));
        }
        Ok(Self {
            api_base: section.api_base("https://api.openai.com/v1")?,
            api_key: api_key.map(Into::into),
            model: section.text("model")?.ok_or_else(|| section.missing("model"))?,
        })
    }
}
