//! The owner's six chats. Each has a thread that delivers, so that a kill can land inside a webhook.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use serde_json::Value;
use testkit::bluebubbles::BlueBubbles;
use testkit::contract::{Origin, Proof, Provider};
use testkit::sendblue::Sendblue;
use testkit::slack::Slack;
use testkit::teams::Teams;
use testkit::telegram::Telegram;
use testkit::whatsapp::WhatsApp;

use crate::evidence::{self, Review, Said};

const WEBHOOK_RETRY: Duration = Duration::from_millis(100);

pub type Fake = Arc<dyn Provider + Send + Sync>;

pub struct Chat {
    pub provider: Fake,
    said: Vec<Said>,
    commands: Vec<String>,
    /// Every event, of a message or of a command.
    sent: Vec<Value>,
    events: Sender<Value>,
    courier: JoinHandle<()>,
}

/// `port` is the bridge's, at every start.
pub fn chats(port: u16, has_webhooks: bool) -> Vec<Chat> {
    let (slack, telegram) = (Slack::lenient(), Telegram::lenient());
    let fakes: [Fake; 6] = [
        Arc::new(BlueBubbles::default()),
        Arc::new(Sendblue::default()),
        Arc::new(if has_webhooks { slack.with_webhook() } else { slack }),
        Arc::new(Teams::default()),
        Arc::new(if has_webhooks { telegram.with_webhook() } else { telegram }),
        Arc::new(WhatsApp::default()),
    ];
    let open = |provider: Fake| {
        let ((events, due), fake) = (mpsc::channel(), provider.clone());
        provider.connect(Some(port));
        let courier = std::thread::spawn(move || carry(&*fake, port, &due));
        Chat { provider, said: Vec::new(), commands: Vec::new(), sent: Vec::new(), events, courier }
    };
    fakes.map(open).into()
}

/// A provider with no backlog shows the owner that a message did not go, so here it is sent until it does.
fn carry(provider: &dyn Provider, port: u16, events: &Receiver<Value>) {
    let mut unsent = VecDeque::new();
    loop {
        match events.recv_timeout(WEBHOOK_RETRY) {
            Ok(event) if provider.terms().keeps_backlog => provider.deliver(&event),
            Ok(event) => unsent.push_back(event.to_string().into_bytes()),
            Err(RecvTimeoutError::Timeout) => provider.connect(Some(port)),
            Err(RecvTimeoutError::Disconnected) => return,
        }
        while unsent.front().is_some_and(|body| provider.push(body, Proof::Valid).send(port, body) == Some(200)) {
            unsent.pop_front();
        }
    }
}

impl Chat {
    fn send(&mut self, event: Value) {
        self.events.send(event.clone()).unwrap();
        self.sent.push(event);
    }

    pub fn say(&mut self, said: Said, text: &str) {
        self.said.push(said);
        self.send(self.provider.event(Origin::Owner, text));
    }

    /// A fake has room for one picture.
    pub fn has_picture(&self) -> bool {
        self.said.iter().any(|said| said.is_picture)
    }

    pub fn send_picture(&mut self, said: Said, png: &[u8]) {
        self.said.push(said);
        self.send(self.provider.picture_event(png));
    }

    pub fn command(&mut self, text: &str) {
        self.commands.push(text.to_owned());
        self.send(self.provider.event(Origin::Owner, text));
    }

    pub fn events_sent(&self) -> usize {
        self.sent.len()
    }

    /// Has the provider deliver an earlier event again. False if there is none.
    pub fn repeat(&self, rng: &mut fastrand::Rng) -> bool {
        rng.choice(&self.sent).map(|event| self.events.send(event.clone()).unwrap()).is_some()
    }

    pub fn shows_answer_to(&self, message: usize) -> bool {
        let mark = format!("r{message}p0");
        self.provider.shown().iter().any(|shown| shown.text.contains(&mark))
    }

    pub fn close(self, review: Option<Review>, breakdowns: &mut Vec<String>) -> evidence::Chat {
        drop(self.events);
        if self.courier.join().is_err() {
            breakdowns.push(format!("{}: a webhook was refused", self.provider.terms().name));
        }
        evidence::Chat {
            name: self.provider.terms().name,
            said: self.said,
            commands: self.commands,
            review,
            shown: self.provider.shown().into_iter().map(|shown| shown.text).collect(),
        }
    }
}
