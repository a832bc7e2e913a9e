//! Every transport's guide, and the settings as one of them sees them.

use super::guide::Guide;
use super::{bluebubbles, sendblue, slack, teams, telegram, whatsapp};
use crate::model::problem::Problem;
use crate::settings::draft::Draft;
use crate::settings::{Home, Settings};

/// In the order in which they are offered.
pub const GUIDES: [&Guide; 6] =
    [&telegram::GUIDE, &slack::GUIDE, &sendblue::GUIDE, &bluebubbles::GUIDE, &whatsapp::GUIDE, &teams::GUIDE];

/// The settings without any transport but `only`, since the others may not be complete yet.
pub fn settings_with(only: Option<&Guide>, draft: &Draft, home: &Home) -> Result<Settings, Problem> {
    let mut draft = draft.clone();
    let others = GUIDES.iter().filter(|guide| only.is_none_or(|only| only.name != guide.name));
    others.for_each(|guide| draft.ignore_section(guide.name));
    draft.settings(home)
}

impl Guide {
    pub fn is_complete(&self, draft: &Draft, home: &Home) -> bool {
        draft.has_section(self.name) && settings_with(Some(self), draft, home).is_ok()
    }

    /// Settings in which only the credentials are to be believed.
    pub fn unbound_settings(&self, draft: &Draft, home: &Home) -> Result<Settings, Problem> {
        let mut draft = draft.clone();
        self.binding.iter().for_each(|(key, stand_in)| draft.set(self.name, key, *stand_in));
        settings_with(Some(self), &draft, home)
    }
}
