//! Registering a transport's webhook, and binding whoever sends the pairing code.

use tokio::time::timeout;

use super::Setup;
use super::chat::Reached;
use super::terminal::{done, say, warn};
use crate::actors::pairing::{self, Aside, Listener};
use crate::actors::transports::guide::{Guide, Heard, Introduction, Registration, WebhookAddress};
use crate::cli::process::{cannot_start, listen};
use crate::http;
use crate::model::pairing::Verdict;
use crate::model::problem::Problem;
use crate::render::excerpt;

/// A flood of strangers must not push the code off the screen.
const MAX_ASIDES: usize = 10;

impl Setup<'_> {
    /// Serves the webhook while it is registered, and while the code is awaited.
    pub(super) async fn serve(
        &mut self,
        guide: &'static Guide,
        reached: &Reached,
        public: Option<String>,
        [gives_advice, must_pair]: [bool; 2],
    ) -> Result<(), Problem> {
        let (socket, port) = listen(self.common_settings()?.bridge.port, "port with --set bridge.port=NUMBER")?;
        let (listener, webhook) = Listener::new(reached.contact.clone());
        let mut listener = Some(listener).filter(|_| must_pair);
        let server = http::serve_webhook(socket, (guide.name, webhook), &self.instance).map_err(cannot_start)?;
        let server_handle = server.handle();
        actix::spawn(server);
        self.instance.announce_port(port).map_err(cannot_start)?;
        let listening = async {
            let address = WebhookAddress { local: format!("http://127.0.0.1:{port}/webhook/{}", guide.name), public };
            match reached.contact.register(&address).await? {
                Registration::Done => done("The webhook is registered."),
                Registration::Advice(advice) if gives_advice => say(&advice),
                _ => {}
            }
            match &mut listener {
                Some(listener) => self.await_code(listener, reached).await.map(Some),
                None => Ok(None),
            }
        };
        let heard = listening.await;
        server_handle.stop(true).await;
        let Some((heard, listener)) = heard?.zip(listener) else { return Ok(()) };
        self.bind(guide, &heard).await?;
        pairing::mark_handled(self.home, listener.into_messages_of(&heard.sender_id)).await
    }

    async fn await_code(&self, listener: &mut Listener, reached: &Reached) -> Result<Heard, Problem> {
        let pairing = listener.begin().await?;
        let (code, Introduction { place, link, .. }) = (pairing.code(), &reached.introduction);
        let link = link.as_ref().map(|link| format!("\nOr open {link}{code} and press Start.")).unwrap_or_default();
        let life = jiff::SignedDuration::try_from(self.flags.wait).unwrap_or_default();
        say(&format!("Pairing code: {code}\nSend it to {place}. It works once, within {life:#}.{link}"));
        let mut told = Vec::new();
        let tell = |aside: Aside<'_>| {
            let text = match aside {
                Aside::Passed(heard, Verdict::Wrong) => format!("A wrong code came from {}.", sender(heard)),
                Aside::Passed(heard, Verdict::Ignored) => format!("{} has no tries left.", sender(heard)),
                Aside::Passed(heard, _) => format!("Ignored a message without the code from {}.", sender(heard)),
                Aside::Trouble(problem) => reached.secrets.mask(&problem.to_string()),
            };
            if told.len() < MAX_ASIDES && !told.contains(&text) {
                warn(&text);
                told.push(text);
            }
        };
        timeout(self.flags.wait, listener.await_code(pairing, tell)).await.unwrap_or_else(|_| {
            Err(Problem::new("code_expired", "The code has expired, and nobody was bound.", "Run set-up again."))
        })
    }

    async fn bind(&mut self, guide: &Guide, heard: &Heard) -> Result<(), Problem> {
        done(&format!("The code came from {}, in {}.", sender(heard), excerpt(&heard.chat)));
        let question = "Is that you? Only this sender, in this chat, will reach Codex.";
        if !self.flags.accept_sender && self.terminal.confirm(question, false).await? != Some(true) {
            return Err(Problem::new("not_paired", "Nobody was bound.", "Run set-up again for a new code."));
        }
        for (key, _) in guide.binding {
            match heard.binding.iter().find(|(given, _)| given == key) {
                Some((_, value)) => self.draft.set(guide.name, key, value.clone()),
                None => self.draft.remove(guide.name, key),
            }
        }
        Ok(())
    }
}

/// The id comes first, since a sender chooses their own name.
fn sender(Heard { sender_id, sender_name, .. }: &Heard) -> String {
    let name = sender_name.as_deref().filter(|name| !name.is_empty()).map(|name| format!(" (“{}”)", excerpt(name)));
    excerpt(sender_id) + &name.unwrap_or_default()
}
