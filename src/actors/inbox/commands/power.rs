//! The kill switch, and restarts.

use super::{Call, Outcome};
use crate::actors::store::{Restart, Result};
use crate::model::session::Errand;
use crate::render::notices;

impl Call<'_> {
    pub fn pause(&self) -> Result<Outcome> {
        self.db.set_paused(true)?;
        self.db.request_stop(None)?;
        Ok("Paused. Running turns are stopped, and messages are kept until you send /resume.".into())
    }

    pub fn unpause(&self) -> Result<Outcome> {
        if !self.db.is_paused()? {
            return Ok("The bridge is not paused. To go on with a session, name it: `/resume 2` after /list.".into());
        }
        self.db.set_paused(false)?;
        let max_age = self.controls.max_age;
        self.db.set_aside_older(self.db.now - max_age, &notices::too_old(max_age, "the pause ended"))?;
        Ok(notices::unpaused(self.db.queued_count()?).into())
    }

    pub fn restart(&self, what: &str) -> Result<Outcome> {
        match what {
            "codex" => {
                self.db.request_stop(None)?;
                self.db.begin_generation()?;
                self.db.add_errand(self.session.id, Errand::ConfirmRestart, self.from)?;
                Ok("Restarting Codex.".into())
            }
            "bridge" | "both" => {
                // A bridge that cannot start again could not be reached to mend it.
                if let Some(problem) = &self.lookups.broken_settings {
                    return Ok(
                        format!("Not restarted, since it would not come back. {}", notices::explain(problem)).into()
                    );
                }
                self.db.request_restart(&Restart { asked_in: self.from.clone(), confirms_codex: what == "both" })?;
                Ok("Restarting the bridge.".into())
            }
            _ => Ok("Say what: `/restart codex`, `/restart bridge` or `/restart both`.".into()),
        }
    }
}
