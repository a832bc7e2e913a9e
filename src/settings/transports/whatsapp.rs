use secrecy::SecretString;

use super::values::{bare_number, is_international};
use crate::model::problem::Problem;
use crate::settings::source::Section;

#[derive(Clone, Debug)]
pub struct WhatsAppSettings {
    pub access_token: SecretString,
    pub app_secret: SecretString,
    pub verify_token: SecretString,
    pub phone_number_id: String,
    pub owner: WhatsAppOwner,
    /// Where WhatsApp knows the owner by another number than the one that it sends to.
    pub send_to: Option<String>,
    pub api_base: String,
    pub api_version: String,
}

/// At least one of the two is set.
#[derive(Clone, Debug)]
pub struct WhatsAppOwner {
    /// Digits, exactly as WhatsApp reports them.
    pub number: Option<String>,
    /// The business-scoped id.
    pub user_id: Option<String>,
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn phone_number(section: &mut Section, key: &'static str) -> Result<Option<String>, Problem> {
    const EXPECTED: &str = "one phone number with its country code";
    let Some(written) = section.parsed::<String>(key, EXPECTED)? else { return Ok(None) };
    let digits = bare_number(&written).trim_start_matches('+').to_owned();
    if is_international(&digits) { Ok(Some(digits)) } else { Err(section.invalid(key, EXPECTED)) }
}

impl WhatsAppOwner {
    pub fn address(&self) -> Option<String> {
        self.number.clone().or_else(|| self.user_id.clone())
    }
}

impl WhatsAppSettings {
    pub(super) fn read(section: &mut Section) -> Result<Self, Problem> {
        let (access_token, app_secret) = (section.secret("access_token")?, section.secret("app_secret")?);
        let verify_token = section.secret("verify_token")?;
        let expected = "the numeric id that Meta shows beside the business number";
        let phone_number_id: String =
            section.parsed("phone_number_id", expected)?.ok_or_else(|| section.missing("phone_number_id"))?;
        if !is_digits(&phone_number_id) {
            return Err(section.invalid("phone_number_id", expected));
        }
        let owner =
            WhatsAppOwner { number: phone_number(section, "owner_number")?, user_id: section.id("owner_user_id")? };
        if owner.number.is_none() && owner.user_id.is_none() {
            return Err(section.missing("owner_number or owner_user_id"));
        }
        let api_version = section.text("api_version")?.map_or_else(|| "v26.0".to_owned(), |text| text.to_lowercase());
        if !api_version.strip_prefix('v').is_some_and(|number| number.split('.').all(is_digits)) {
            return Err(section.invalid("api_version", "a Graph API version such as \"v26.0\""));
        }
        Ok(Self {
            access_token,
            app_secret,
            verify_token,
            phone_number_id,
            owner,
            send_to: phone_number(section, "send_to")?,
            api_base: section.api_base("https://graph.facebook.com")?,
            api_version,
        })
    }

    pub(super) fn secrets(&self) -> [SecretString; 3] {
        [self.access_token.clone(), self.app_secret.clone(), self.verify_token.clone()]
    }
}
