//! Choosing a transport, and getting credentials that its provider accepts.

use std::rc::Rc;

use super::flags::is_secret;
use super::terminal::{done, say, warn};
use super::{Setup, guide_named};
use crate::actors::transports::guide::{Contact, Field, Guide, Introduction, PublicAddress};
use crate::actors::transports::guides::{GUIDES, settings_with};
use crate::cli::input::not_a_terminal;
use crate::model::ids::random_hex;
use crate::model::problem::Problem;
use crate::settings::Secrets;

const CREDENTIAL_TRIES: u32 = 3;

/// A provider that has accepted the credentials.
pub struct Reached {
    pub contact: Rc<dyn Contact>,
    pub introduction: Introduction,
    pub secrets: Secrets,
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
