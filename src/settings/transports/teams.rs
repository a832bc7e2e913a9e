use secrecy::SecretString;

use crate::model::problem::Problem;
use crate::settings::source::Section;

#[derive(Clone, Debug)]
pub struct TeamsSettings {
    pub app_id: String,
    pub app_secret: SecretString,
    /// The tenant that issues the bot's own token.
    pub app_tenant_id: String,
    pub tenant_id: String,
    /// The owner's Entra object id.
    pub owner_id: String,
    /// For a channel, without any thread.
    pub conversation_id: String,
    /// The one origin that gets the bot's token.
    pub api_base: String,
    pub login_base: String,
    pub keys_base: String,
}

impl TeamsSettings {
    pub(super) fn read(section: &mut Section) -> Result<Self, Problem> {
        let mut required = |key| section.id(key)?.ok_or_else(|| section.missing(key));
        // Microsoft writes GUIDs in lower case, and people copy them in either.
        let app_id = required("app_id")?.to_lowercase();
        let (tenant_id, owner_id) = (required("tenant_id")?.to_lowercase(), required("owner_id")?.to_lowercase());
        let conversation_id = without_thread(&required("conversation_id")?).to_owned();
        Ok(Self {
            app_id,
            app_secret: section.secret("app_secret")?,
            app_tenant_id: section.id("app_tenant_id")?.map_or_else(|| tenant_id.clone(), |id| id.to_lowercase()),
            tenant_id,
            owner_id,
            conversation_id,
            api_base: section.api_base("https://smba.trafficmanager.net")?,
            login_base: section.base("login_base", "https://login.microsoftonline.com")?,
            keys_base: section.base("keys_base", "https://login.botframework.com")?,
        })
    }

    pub fn binds(&self, conversation_id: &str) -> bool {
        without_thread(conversation_id) == self.conversation_id
    }
}

pub fn without_thread(conversation_id: &str) -> &str {
    conversation_id.split_once(";messageid=").map_or(conversation_id, |(channel, _)| channel)
}
