//! The `app` backend: a live task in the Codex desktop app, reached through its debug port.

mod devtools;
mod explain;
mod lookout;
mod probe;
mod sends;
mod thread;
mod window;

use async_trait::async_trait;

pub use self::devtools::version;
pub use self::probe::{Check, probe};
use self::sends::Sends;
use self::thread::AppThread;
use self::window::{Action, Window};
use super::feed::{self, Feed};
use super::{Backend, Opening};
use crate::model::problem::Problem;
use crate::model::session::SessionRecord;
use crate::model::turn::{Sandbox, ThreadRecord};
use crate::settings::Home;
use crate::settings::codex::app::AppSettings;

pub struct AppBackend {
    pub settings: AppSettings,
    pub home: Home,
}

#[async_trait(?Send)]
impl Backend for AppBackend {
    /// The binding alone decides on the thread.
    async fn open(&self, _: &SessionRecord, _: bool) -> Result<Opening, Problem> {
        let mut window = Window::new(&self.settings);
        let id = window.bind().await?;
        let Some(files) = feed::discover(&id).await else {
            // Codex may have compressed the rollout, and unpacks it when the task is opened.
            window.show(Action::Look.into()).await?;
            return Err(explain::no_rollout());
        };
        let feed = Feed::open(files, self.home.generated_images()).await?;
        let sends = Sends::load(&self.home, &id).await?;
        // The app has the task's real sandbox, and this one is never used.
        let record = ThreadRecord { id, sandbox: Sandbox::ReadOnly };
        Ok(Opening::of(AppThread::new(record, window, feed, sends)))
    }
}
