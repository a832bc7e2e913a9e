//! The actor that stands in for a transport during set-up. It has no inbox and no Codex behind it.

use std::collections::{HashSet, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use actix::{Actor, Context, Handler, Recipient, ResponseActFuture};
use tokio::sync::mpsc;

use super::health::Health;
use super::respond;
use super::store::Store;
use super::transports::guide::{Contact, Heard};
use super::transports::{Acknowledgement, Webhook};
use crate::model::message::{Body, Inbound};
use crate::model::pairing::{Pairing, Verdict, WRONG_IN_ALL};
use crate::model::problem::Problem;
use crate::model::reply::Mode;
use crate::settings::{Home, Secrets};

const MAX_WAITING: usize = 256;
const MAX_MESSAGES: usize = 10_000;
const PAUSE: Duration = Duration::from_secs(1);

type News = Result<Vec<Heard>, Problem>;

struct Doorstep {
    contact: Rc<dyn Contact>,
    news: mpsc::Sender<News>,
}

impl Actor for Doorstep {
    type Context = Context<Self>;
}

impl Handler<Webhook> for Doorstep {
    type Result = ResponseActFuture<Self, Result<Acknowledgement, Problem>>;

    fn handle(&mut self, webhook: Webhook, _: &mut Self::Context) -> Self::Result {
        let (contact, news) = (self.contact.clone(), self.news.clone());
        respond(async move {
            let (acknowledgement, heard) = contact.receive(&webhook).await.inspect_err(|problem| {
                // A wrong secret shows nowhere else.
                if problem.code != "not_found" {
                    let _ = news.try_send(Err(problem.clone()));
                }
            })?;
            // A message that nobody takes is left to the provider, which may bring it again.
            if !heard.is_empty() && news.try_send(Ok(heard)).is_err() {
                return Err(Problem::new("not_running", "The bridge is being set up.", "Try again later."));
            }
            Ok(acknowledgement)
        })
    }
}

/// Anyone's messages, by whichever way they come. Once it is dropped, the webhook refuses them.
pub struct Listener {
    contact: Rc<dyn Contact>,
    to_self: mpsc::Sender<News>,
    news: mpsc::Receiver<News>,
    waiting: VecDeque<Heard>,
    known: HashSet<String>,
    /// With the id of each one's sender.
    judged: Vec<(String, Inbound)>,
}

/// What the owner may need to know while the code has not come.
pub enum Aside<'a> {
    Passed(&'a Heard, Verdict),
    Trouble(Problem),
}

impl Listener {
    pub fn new(contact: Rc<dyn Contact>) -> (Self, Recipient<Webhook>) {
        let (to_self, news) = mpsc::channel(MAX_WAITING);
        let doorstep = Doorstep { contact: contact.clone(), news: to_self.clone() }.start();
        let (waiting, known, judged) = Default::default();
        (Self { contact, to_self, news, waiting, known, judged }, doorstep.recipient())
    }

    /// Returns once messages can arrive. What came before the code was made is no try at it.
    pub async fn begin(&mut self) -> Result<Pairing, Problem> {
        self.known.extend(self.contact.listen().await?.into_iter().map(|heard| heard.message.key.0));
        Ok(Pairing::new(getrandom::u64().expect("the system provides randomness")))
    }

    pub async fn await_code(
        &mut self,
        mut pairing: Pairing,
        mut tell: impl FnMut(Aside<'_>),
    ) -> Result<Heard, Problem> {
        let (contact, to_self) = (self.contact.clone(), self.to_self.clone());
        let fetching = async move {
            loop {
                let _ = to_self.send(contact.listen().await).await;
                tokio::time::sleep(PAUSE).await;
            }
        };
        let judging = async {
            let void = |message: String| Problem::new("too_many_tries", message, "Run set-up again for a new code.");
            while self.known.len() < MAX_MESSAGES {
                let Some(heard) = self.waiting.pop_front() else {
                    match self.news.recv().await.expect("the listener holds a sender") {
                        Ok(heard) => self.waiting.extend(heard),
                        Err(problem) => tell(Aside::Trouble(problem)),
                    }
                    continue;
                };
                let Body::Written(content) = &heard.message.body else { continue };
                if !self.known.insert(heard.message.key.0.clone()) {
                    continue;
                }
                self.judged.push((heard.sender_id.clone(), heard.message.clone()));
                match pairing.judge(&heard.sender_id, &content.text) {
                    Verdict::Right => return Ok(heard),
                    Verdict::TooManyWrong => return Err(void(format!("{WRONG_IN_ALL} wrong codes came."))),
                    verdict => tell(Aside::Passed(&heard, verdict)),
                }
            }
            Err(void(format!("{MAX_MESSAGES} messages came without the code.")))
        };
        tokio::select! {
            judged = judging => judged,
            never = fetching => never,
        }
    }

    /// What `sender_id` wrote during pairing.
    pub fn into_messages_of(self, sender_id: &str) -> Vec<Inbound> {
        self.judged.into_iter().filter(|(sender, _)| sender == sender_id).map(|(_, message)| message).collect()
    }
}

/// Keeps the service from taking the code for a prompt when it reads the chat. The caller holds the lock.
pub async fn mark_handled(home: &Home, messages: Vec<Inbound>) -> Result<(), Problem> {
    let secrets = Secrets::default();
    let health = Health::new("store", &secrets, &Default::default());
    let store = Store::start(&home.database(), Mode::Review, secrets, health)?;
    let marking = store.transact(move |db| {
        messages.iter().try_for_each(|it| if db.is_known(&it.key)? { Ok(()) } else { db.admit_completed(it) })
    });
    marking.await
}
