//! One transport, from its credentials to its bound owner.

use std::rc::Rc;

use tokio::time::timeout;

use super::flags::is_secret;
use super::terminal::{done, say, warn};
use super::{Setup, guide_named};
use crate::actors::pairing::{self, Aside, Listener};
use crate::actors::transports::guide::{
    Contact, Field, GUIDES, Guide, Heard, Introduction, PublicAddress, Registration, WebhookAddress, settings_with,
};
use crate::cli::authority::not_a_terminal;
use crate::cli::run::{cannot_start, listen};
use crate::http;
use crate::model::ids::random_hex;
use crate::model::pairing::Verdict;
use crate::model::problem::Problem;
use crate::render::excerpt;
use crate::settings::Secrets;

const CREDENTIAL_TRIES: u32 = 3;
/// A flood of strangers must not push the code off the screen.
const MAX_ASIDES: usize = 10;

/// A provider that has accepted the credentials.
struct Reached {
    contact: Rc<dyn Contact>,
    introduction: Introduction,
    secrets: Secrets,
}

impl Setup<'_> {
    /// The transport, and where the owner writes in it.
    pub(super) async fn choose_chat(&mut self) -> Result<Option<(&'static Guide, String)>, Problem> {
        let chosen = match &self.flags.transport {
            Some(name) => guide_named(name),
            None => {
                let is_set_up = |guide: &&Guide| guide.is_complete(&self.draft, self.home);
                let offers = GUIDES.iter().map(|it| [it.title, if is_set_up(it) { "set up" } else { it.needs }]);
                let choices = offers.chain([["None", "the console has a chat of its own"]]);
                let choices = choices.map(|choice| choice.map(str::to_owned)).collect();
                let default = GUIDES.iter().position(is_set_up).unwrap_or_default();
                let index = self.terminal.choose("Which chat do you want to write from?", choices, default).await?;
                index.and_then(|index| GUIDES.get(index).copied())
            }
        };
        for other in GUIDES.into_iter().filter(|guide| chosen.is_none_or(|chosen| chosen.name != guide.name)) {
            self.apply_given(Some(other));
            if self.draft.has_section(other.name) {
                settings_with(Some(other), &self.draft, self.home)?;
            }
        }
        let Some(guide) = chosen else { return self.draft.save(self.home).map(|()| None) };
        say(&format!(
            "What leaves this computer: your messages, the authority files and what Codex reads go to\n\
             Codex's model provider. The chat is seen by {}.\n\
             The bridge reports to nobody, and keeps your credentials in config.toml, closed to other users.",
            guide.carrier
        ));
        self.apply_given(Some(guide));
        let place = self.connect(guide).await?;
        self.draft.save(self.home)?;
        Ok(Some((guide, place)))
    }

    /// Completes the transport's section in the draft. Returns where the owner writes.
    pub(super) async fn connect(&mut self, guide: &'static Guide) -> Result<String, Problem> {
        let mut public = self.flags.public_url.as_deref().map(|url| webhook_at(url, guide)).transpose()?;
        let has_new_secret = self.generate_secrets(guide, public.as_deref());
        let reached = self.reach(guide).await?;
        done(&format!("{} accepts the credentials.", guide.title));
        for (key, value) in &reached.introduction.learned {
            if self.draft.get(guide.name, key).is_none() {
                self.draft.set(guide.name, key, value.clone());
            }
        }
        let must_pair = self.flags.pair_again || !guide.is_complete(&self.draft, self.home);
        if must_pair && !self.terminal.can_ask && !self.flags.accept_sender {
            let keys: Vec<String> = guide.binding.iter().map(|(key, _)| format!("{}.{key}", guide.name)).collect();
            return Err(not_a_terminal(&format!("--accept-sender, or --set for {}", keys.join(", "))));
        }
        if must_pair && public.is_none() && guide.public_address == PublicAddress::Needed {
            public = self.ask_public_address(guide).await?;
        }
        let gives_advice = must_pair || has_new_secret || public.is_some();
        let serving = self.serve(guide, &reached, public, [gives_advice, must_pair]).await;
        serving.map_err(|problem| reached.secrets.mask_problem(&problem))?;
        if !must_pair {
            say("An owner is bound; --pair-again binds another.");
        }
        let bound = (guide.contact)(&settings_with(Some(guide), &self.draft, self.home)?)?;
        if let Err(problem) = bound.check_binding().await {
            warn(&reached.secrets.mask(&format!("{}\n{}", problem.message, problem.fix)));
        }
        Ok(reached.introduction.place)
    }

    /// True if there is a new one.
    fn generate_secrets(&mut self, guide: &Guide, public: Option<&str>) -> bool {
        let mut keys = guide.generated.to_vec();
        if let (PublicAddress::Kept { key, secret }, Some(url)) = (guide.public_address, public) {
            self.draft.set(guide.name, key, url);
            keys.push(secret);
        }
        keys.retain(|key| self.draft.get(guide.name, key).is_none());
        keys.iter().for_each(|key| self.draft.set(guide.name, key, random_hex::<24>()));
        !keys.is_empty()
    }

    async fn reach(&mut self, guide: &Guide) -> Result<Reached, Problem> {
        let has = |key: &str| self.draft.get(guide.name, key).is_some();
        let is_needed = |field: &&Field| {
            self.draft.overridden(guide.name, field.key).is_none() && (has(field.key) || !field.unless.is_some_and(has))
        };
        let needed: Vec<&Field> = guide.fields.iter().filter(is_needed).collect();
        let is_set_up = needed.iter().all(|field| has(field.key) || field.default.is_some());
        let mut open: Vec<&Field> = needed.iter().copied().filter(|field| !is_set_up && !has(field.key)).collect();
        if !is_set_up && self.terminal.can_ask {
            say(guide.preparation);
        }
        let mut tries = 0;
        loop {
            for field in open {
                self.ask_for(guide, field).await?;
            }
            tries += 1;
            match self.output.waiting("Checking the credentials", self.introduce(guide)).await {
                Err(problem) if self.terminal.can_ask && tries < CREDENTIAL_TRIES && !needed.is_empty() => {
                    warn(&problem.message);
                }
                reached => return reached,
            }
            open = needed.clone();
        }
    }

    async fn ask_for(&mut self, guide: &Guide, Field { key, prompt, default, .. }: &Field) -> Result<(), Problem> {
        let default = self.draft.get(guide.name, key).or(default.map(str::to_owned));
        let (answer, flag) = match is_secret(key) {
            true => {
                (self.terminal.secret(prompt, default.clone()).await?, format!("--secret {}.{key}=FILE", guide.name))
            }
            false => (self.terminal.text(prompt, default.clone()).await?, format!("--set {}.{key}=…", guide.name)),
        };
        self.draft.set(guide.name, key, answer.or(default).ok_or_else(|| not_a_terminal(&flag))?);
        Ok(())
    }

    async fn introduce(&self, guide: &Guide) -> Result<Reached, Problem> {
        let settings = guide.unbound_settings(&self.draft, self.home)?;
        let (contact, secrets) = ((guide.contact)(&settings)?, settings.secrets(&self.instance));
        let introduction = contact.introduce().await.map_err(|problem| secrets.mask_problem(&problem))?;
        Ok(Reached { contact: contact.into(), introduction, secrets })
    }

    async fn ask_public_address(&self, guide: &Guide) -> Result<Option<String>, Problem> {
        say(&format!("Have a proxy publish /webhook/{} now; docs/reverse-proxy.md shows how.", guide.name));
        let question = "Its https address, which replaces the app's present webhook (Enter leaves that to you)";
        loop {
            let answer = self.terminal.text(question, Some(String::new())).await?.filter(|url| !url.is_empty());
            match answer.map(|url| webhook_at(&url, guide)).transpose() {
                Err(problem) => warn(&problem.message),
                address => return address,
            }
        }
    }

    /// Serves the webhook while it is registered, and while the code is awaited.
    async fn serve(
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

/// The webhook's address, from the proxy's or from its own.
fn webhook_at(public: &str, guide: &Guide) -> Result<String, Problem> {
    let url = url::Url::parse(public.trim()).ok();
    let url = url.filter(|url| url.scheme() == "https" && url.query().is_none() && url.fragment().is_none());
    let url = url.ok_or_else(|| {
        let message = "The public address must begin with https://, and have no query.";
        Problem::new("invalid_request", message, "Give one such as https://bridge.example.com.")
    })?;
    let path = format!("/webhook/{}", guide.name);
    Ok(format!("{}{path}", url.as_str().trim_end_matches('/').trim_end_matches(&path)))
}
