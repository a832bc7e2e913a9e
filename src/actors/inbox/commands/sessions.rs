//! Commands that choose the session behind a conversation.

use std::path::Path;

use super::lookups::LISTED_THREADS;
use super::{Call, Outcome};
use crate::actors::store::Result;
use crate::model::ids::SessionId;
use crate::model::message::Body;
use crate::model::session::{Errand, ListedThread, MAX_ATTACHED_SESSIONS, SessionRecord};
use crate::render::{buttons, escape, excerpt, notices, reports};

const QUOTES: [char; 3] = ['"', '“', '”'];

/// A thread and the words that follow its name, or the answer to give instead.
type Found<'w> = std::result::Result<(ListedThread, &'w str), String>;

impl Call<'_> {
    fn recent(&self) -> std::result::Result<&[ListedThread], String> {
        self.lookups.threads.as_deref().map_err(notices::explain)
    }

    pub fn list(&self) -> Result<Outcome> {
        let threads = match self.recent() {
            Ok(threads) => &threads[..threads.len().min(LISTED_THREADS)],
            Err(answer) => return Ok(answer.into()),
        };
        self.db.save_listing(&self.from.transport, &Vec::from_iter(threads.iter().map(|thread| &thread.id)))?;
        let present = self.session.thread.as_ref().map(|thread| &thread.id);
        let has_buttons = self.controls.with_list_buttons.contains(&self.from.transport.as_str());
        let buttons = if has_buttons { buttons::for_listing(threads) } else { Vec::new() };
        Ok(Outcome { buttons, ..reports::listing(threads, present, self.db.now).into() })
    }

    /// The name is what stands in quotes, or all of `words` if that names a thread, or the first word.
    fn find<'w>(&self, words: &'w str) -> Result<Found<'w>> {
        let threads = match self.recent() {
            Ok(threads) => threads,
            Err(answer) => return Ok(Err(answer)),
        };
        let bare = |name: &'w str| name.trim().trim_end_matches(['.', ',', ':']);
        let (name, rest) = match words.strip_prefix(QUOTES).and_then(|quoted| quoted.split_once(QUOTES)) {
            Some(parts) => parts,
            None if !ListedThread::named(bare(words), threads).is_empty() => (words, ""),
            None => words.split_once(char::is_whitespace).unwrap_or((words, "")),
        };
        let name = bare(name);
        let matches = match name.trim_start_matches('#').parse::<u8>() {
            Ok(number) => {
                let listing = self.db.listing(&self.from.transport)?;
                let listed = usize::from(number).checked_sub(1).and_then(|index| listing.get(index));
                threads.iter().filter(|thread| Some(&thread.id) == listed).collect()
            }
            Err(_) => ListedThread::named(name, threads),
        };
        Ok(match matches[..] {
            [only] if !name.is_empty() => Ok((only.clone(), rest.trim())),
            [] => Err(format!(
                "No session goes by “{}”, so nothing was done. /list numbers them.",
                escape(&excerpt(name))
            )),
            _ => Err(format!("{} sessions match, so nothing was done. Use a number from /list.", matches.len())),
        })
    }

    /// With words or attachments, the message goes on as a prompt.
    fn then_run(&self, outcome: Outcome, prompt: &str) -> Outcome {
        let has_more = matches!(&self.message.body, Body::Written(content) if !content.attachments.is_empty());
        Outcome { prompt: (has_more || !prompt.is_empty()).then(|| prompt.to_owned()), ..outcome }
    }

    /// Gives the session a conversation: a thread of its own or, with `answer`, this one.
    fn seat(&self, session: SessionId, answer: impl Into<Outcome>) -> Result<Outcome> {
        let session = self.db.session(session)?;
        if self.has_threads() {
            return self.seat_in_thread(&session);
        }
        self.release(&session)?;
        self.db.map(self.from, session.id).map(|()| answer.into())
    }

    fn create(&self, cwd: Option<&Path>, title: Option<&str>) -> Result<SessionId> {
        self.db.create_session(&self.session, cwd, title)
    }

    /// An attached thread's folder is not one that the owner configured for the bridge.
    fn own_folder(&self) -> Option<&Path> {
        self.session.cwd.as_deref().filter(|cwd| self.controls.codex.projects.iter().any(|project| project == cwd))
    }

    pub fn new_session(&self, prompt: &str) -> Result<Outcome> {
        let title = Some(prompt).filter(|title| !title.is_empty());
        let answer = "This conversation has a new session. /detach goes back to the shared one.";
        Ok(self.then_run(self.seat(self.create(self.own_folder(), title)?, answer)?, prompt))
    }

    pub fn resume(&self, words: &str) -> Result<Outcome> {
        match self.find(words)? {
            Ok((thread, prompt)) => self.enter(&thread, prompt),
            Err(answer) => Ok(answer.into()),
        }
    }

    pub fn attach(&self, name: &str) -> Result<Outcome> {
        if !name.is_empty() {
            return match self.find(name)? {
                Ok((thread, "")) => self.enter(&thread, ""),
                Ok(_) => Ok("/attach takes only a session, so nothing was done. /resume also takes a prompt.".into()),
                Err(answer) => Ok(answer.into()),
            };
        }
        for thread in self.recent().unwrap_or_default() {
            if self.db.session_of_thread(&thread.id)?.is_none_or(|session| session.is_attached) {
                return self.enter(thread, "");
            }
        }
        Ok("Codex has no session that was started at the desk.".into())
    }

    fn enter(&self, thread: &ListedThread, prompt: &str) -> Result<Outcome> {
        let (db, title) = (self.db, escape(&thread.title));
        let known = db.session_of_thread(&thread.id)?;
        let adds_a_watcher = known.as_ref().is_none_or(|session| session.is_attached && session.home.is_none());
        let frees_a_watcher = self.session.is_watched() && !self.has_threads();
        if adds_a_watcher && !frees_a_watcher && db.watched_count()? >= MAX_ATTACHED_SESSIONS {
            return Ok(format!("{MAX_ATTACHED_SESSIONS} sessions are attached already. /detach one first.").into());
        }
        let session = match known {
            Some(session) => session,
            None => db.session(db.create_attached_session(thread)?)?,
        };
        if session.is_shared {
            db.unmap(self.from)?;
            return Ok(self.then_run(notices::IN_SHARED_SESSION.into(), prompt));
        }
        let seated = self.seat(session.id, format!("This conversation is now in “{title}”. /detach leaves it."))?;
        if session.is_attached {
            db.add_errand(session.id, Errand::Introduce, seated.moved_to.as_ref().unwrap_or(self.from))?;
        }
        Ok(self.then_run(seated, prompt))
    }

    /// A session has one conversation at most, and another that loses it is told so.
    pub fn release(&self, session: &SessionRecord) -> Result<()> {
        let Some(home) = &session.home else { return Ok(()) };
        self.db.unmap(home)?;
        if *home == self.from.seat() || home.is_caller() {
            return Ok(());
        }
        self.db.notify(home, format!("The session was detached from here. {}", notices::IN_SHARED_SESSION))
    }

    pub fn detach(&self, name: &str) -> Result<Outcome> {
        let session = match name {
            "" => Some(self.session.clone()),
            _ => match self.find(name)? {
                Ok((thread, _)) => self.db.session_of_thread(&thread.id)?,
                Err(answer) => return Ok(answer.into()),
            },
        };
        let Some(session) = session.filter(|session| session.home.is_some()) else {
            return Ok("Nothing is attached there.".into());
        };
        self.release(&session)?;
        Ok(if session.id == self.session.id {
            format!("Detached. {}", notices::IN_SHARED_SESSION)
        } else {
            "Detached.".into()
        }
        .into())
    }

    pub fn project(&self, name: &str) -> Result<Outcome> {
        let codex = &self.controls.codex;
        let others = codex.projects.iter().filter(|project| **project != codex.cwd);
        let folders: Vec<&Path> = [&codex.cwd].into_iter().chain(others).map(|folder| folder.as_path()).collect();
        let is_named = |(number, folder): &(usize, &Path)| {
            number.to_string() == name || reports::folder_name(folder).to_lowercase() == name
        };
        let chosen: Vec<_> = (1..).zip(folders.iter().copied()).filter(is_named).collect();
        let [(number, folder)] = chosen[..] else {
            let unchanged = if name.is_empty() { "" } else { "That names no single folder, so nothing was done.\n\n" };
            let present = self.session.cwd.as_ref().unwrap_or(&codex.cwd);
            return Ok(format!("{unchanged}{}", reports::projects(&folders, present)).into());
        };
        let name = reports::folder_name(folder);
        let answer = format!("This conversation has a new session in {}. /detach leaves it.", escape(&name));
        self.seat(self.create((number > 1).then_some(folder), Some(&name))?, answer)
    }

    pub fn thread(&self, word: &str) -> Result<Outcome> {
        match word {
            "" => Ok(reports::thread(&self.session).into()),
            "new" => self.renew(0),
            _ => Ok("Send /thread to see the thread, or `/thread new` for a fresh one.".into()),
        }
    }

    pub fn reset(&self) -> Result<Outcome> {
        self.db.request_stop(Some(self.session.id))?;
        self.renew(self.db.drop_queued(self.session.id, self.from)?)
    }

    /// A fresh session takes this one's place. What is already queued still runs in the old one.
    fn renew(&self, dropped: usize) -> Result<Outcome> {
        let fresh = self.create(self.own_folder(), None)?;
        if self.session.is_shared {
            self.db.share(fresh)?
        } else {
            self.db.map(self.from, fresh)?
        }
        Ok(notices::fresh_thread(dropped).into())
    }
}
