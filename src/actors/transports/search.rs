//! Looking in the chat for a send whose answer was lost.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::failure::Failure;
use crate::actors::health::Health;

/// The seconds before each look, since a provider's list lags.
const PAUSES: [u64; 5] = [0, 1, 1, 2, 4];
const DEADLINE: Duration = Duration::from_secs(20);

/// The provider's id for the message, once a `look` gives it. That also shows that sending works.
pub async fn find_sent(health: &Health, look: impl AsyncFn() -> Result<Option<String>, Failure>) -> Option<String> {
    let search = async {
        for seconds in PAUSES {
            sleep(Duration::from_secs(seconds)).await;
            match look().await {
                Ok(None) => {}
                Ok(found) => return found,
                Err(why) => log::debug!("{}: cannot look for a sent message: {}", health.name, why.problem.message),
            }
        }
        None
    };
    timeout(DEADLINE, search).await.ok()?.inspect(|_| health.clear("sending"))
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;
    use crate::settings::Secrets;

    #[actix_web::test]
    async fn a_failed_look_does_not_end_the_search() {
        let health = Health::new("chat", &Secrets::default(), &Default::default());
        health.report("sending", &Failure::too_long().problem);
        let answers = RefCell::new([Err(Failure::too_long()), Ok(Some("id".to_owned()))].into_iter());
        let found = find_sent(&health, async || answers.borrow_mut().next().unwrap()).await;
        assert_eq!((found.as_deref(), health.problem()), (Some("id"), None));
    }
}
