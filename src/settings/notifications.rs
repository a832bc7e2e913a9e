use std::num::NonZeroU32;
use std::time::Duration;

use secrecy::SecretString;

use super::source::Section;
use crate::model::problem::Problem;

const USUAL_RATE: u32 = 120;

#[derive(Clone, Debug)]
pub struct NotificationSettings {
    pub secret: SecretString,
    /// By default the one on which the owner last wrote.
    pub transport: Option<String>,
    /// The owner's own rules for what is worth a message.
    pub instructions: Option<String>,
    pub model: Option<String>,
    pub max_per_hour: u32,
    pub timeout: Duration,
}

impl NotificationSettings {
    pub(super) fn read(section: &mut Section) -> Result<Self, Problem> {
        let secret = section.text("secret")?.ok_or_else(|| section.missing("secret"))?;
        if secret.len() < 16 || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(section.invalid("secret", "at least 16 ASCII characters without spaces"));
        }
        let rate = section.parsed::<NonZeroU32>("max_per_hour", "a whole number from 1 up")?;
        Ok(Self {
            secret: secret.into(),
            transport: section.text("transport")?.map(|name| name.to_lowercase()),
            instructions: section.text("instructions")?,
            model: section.text("model")?,
            max_per_hour: rate.map_or(USUAL_RATE, NonZeroU32::get),
            timeout: section.duration("timeout")?.unwrap_or(Duration::from_secs(120)),
        })
    }
}
