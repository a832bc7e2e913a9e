//! Meta posts what it could not deliver again, each message by itself and in no order. Late messages are
//! gathered for a moment, unacknowledged, and admitted together by date.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::OnceCell;
use tokio::time::sleep;

use crate::model::message::Inbound;
use crate::model::problem::Problem;

/// A first try is younger than this, even by a clock that is a little fast.
const LATE: Duration = Duration::from_secs(30);
/// Meta waits for its answer meanwhile.
const GATHERING: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Stragglers(RefCell<Option<Rc<Gathering>>>);

#[derive(Default)]
struct Gathering {
    messages: RefCell<Vec<Inbound>>,
    outcome: OnceCell<Result<(), Problem>>,
}

impl Stragglers {
    /// Returns once `admit`, this caller's or another's, has had `messages`. New ones wait only behind late ones.
    pub async fn in_order(
        &self,
        messages: Vec<Inbound>,
        admit: impl AsyncFnOnce(Vec<Inbound>) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let is_late = |message: &Inbound| message.sent_at.is_some_and(|date| date < Timestamp::now() - LATE);
        if self.0.borrow().is_none() && !messages.iter().any(is_late) {
            return admit(messages).await;
        }
        let gathering = self.0.borrow_mut().get_or_insert_default().clone();
        gathering.messages.borrow_mut().extend(messages);
        let closing = async {
            sleep(GATHERING).await;
            self.0.borrow_mut().take_if(|open| Rc::ptr_eq(open, &gathering));
            // A copy, since another caller takes over if this one is cancelled.
            let mut messages = gathering.messages.borrow().clone();
            messages.sort_by_key(|message| message.sent_at);
            admit(messages).await
        };
        gathering.outcome.get_or_init(|| closing).await.clone()
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use futures_util::future::join_all;

    use super::*;
    use crate::model::ids::MessageKey;
    use crate::model::message::{Body, Content, Conversation};

    fn aged(seconds: u64) -> Inbound {
        let key = MessageKey(seconds.to_string());
        let sent_at = Some(Timestamp::now() - Duration::from_secs(seconds));
        Inbound { conversation: Conversation::of_caller(&key), key, sent_at, body: Body::Written(Content::default()) }
    }

    #[actix_web::test]
    async fn late_posts_share_one_admission_and_its_failure_and_a_new_one_alone_does_not_wait() {
        let (stragglers, admissions) = (Stragglers::default(), RefCell::new(Vec::new()));
        let admit = async |messages: Vec<Inbound>| {
            admissions.borrow_mut().push(messages.into_iter().map(|it| it.key.0).collect::<Vec<_>>().join(" "));
            Err(Problem::new("full", "", ""))
        };
        let post = |seconds| stragglers.in_order(vec![aged(seconds)], admit);
        assert!(join_all([60, 0, 90].map(post)).await.iter().all(Result::is_err));
        assert!(post(1).now_or_never().is_some());
        assert_eq!(admissions.take(), ["90 60 0", "1"]);
    }
}
