//! Judges a round's evidence. It is pure, and knows of the bridge only the wording that an owner reads.

use std::collections::BTreeSet;

use crate::evidence::{Chat, Evidence, Said, messages_in, parts_in};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Violation {
    /// Neither answered in full nor reported as failed.
    Lost,
    /// Reported as failed, though Codex's record lacks it or has its answer.
    NotRecovered,
    RunTwice,
    UnannouncedRepeat,
    Reordered,
    /// A prompt that the owner did not write, or a text that does not belong in its chat.
    Stray,
    Orphan,
    Breakdown,
}

#[derive(Default)]
pub struct Verdict {
    pub violations: Vec<(Violation, String)>,
    pub answered: usize,
    pub reported_interrupted: usize,
    pub reported_undelivered: usize,
    pub announced_repeats: usize,
}

/// One thing that a chat tells its owner. The order is that in which they are due.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum News {
    About(usize, Detail),
    /// The reply with this number may not have arrived.
    Undelivered(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Detail {
    Part(usize),
    NotAnswered,
}

pub fn check(evidence: &Evidence) -> Verdict {
    let mut verdict = Verdict::default();
    verdict.check_runs(evidence, "the model's prompts", evidence.prompts.iter());
    verdict.check_runs(evidence, "Codex's record", evidence.turns.iter().map(|turn| &turn.prompt));
    for chat in &evidence.chats {
        let news = verdict.read(chat);
        verdict.check_outcomes(evidence, chat, &news);
    }
    evidence.survivors.iter().for_each(|command| verdict.report(Violation::Orphan, command));
    evidence.breakdowns.iter().for_each(|what| verdict.report(Violation::Breakdown, what));
    verdict
}

fn number_after(text: &str, start: &str) -> Option<usize> {
    text.split_once(start)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// `None` for a text that the chat has no reason to show.
fn news_in(chat: &Chat, text: &str) -> Option<Vec<News>> {
    let position = |id| chat.said.iter().position(|said| said.id == id);
    if text.starts_with("Not answered: ") {
        let named =
            chat.said[position(messages_in(text).next()?)?..].get(..=number_after(text, "” and ").unwrap_or(0))?;
        Some(named.iter().map(|said| News::About(said.id, Detail::NotAnswered)).collect())
    } else if text.contains("may not have arrived") {
        Some(vec![News::Undelivered(number_after(text, "Reply ")?)])
    } else if is_announcement(text) || text.starts_with("Your message is kept") {
        Some(Vec::new())
    } else {
        let parts = parts_in(text).map(|(id, part)| position(id).map(|_| News::About(id, Detail::Part(part))));
        parts.collect::<Option<Vec<_>>>().filter(|parts| !parts.is_empty())
    }
}

fn is_announcement(text: &str) -> bool {
    text.starts_with("The next message may be a repeat")
}

impl Verdict {
    fn report(&mut self, violation: Violation, detail: impl ToString) {
        self.violations.push((violation, detail.to_string()));
    }

    /// Each prompt is from one chat, and takes that chat's messages once and in order.
    fn check_runs<'a>(&mut self, evidence: &Evidence, source: &str, prompts: impl Iterator<Item = &'a String>) {
        let chat_of = |id| evidence.chats.iter().position(|chat| chat.said.iter().any(|said| said.id == id));
        let mut run = vec![BTreeSet::new(); evidence.chats.len()];
        for prompt in prompts {
            let chats = Vec::from_iter(messages_in(prompt).map(chat_of).collect::<BTreeSet<_>>());
            let [Some(chat)] = chats[..] else {
                self.report(Violation::Stray, format!("{prompt:?} in {source}"));
                continue;
            };
            for id in messages_in(prompt) {
                let detail = format!("{}: m{id} in {source}", evidence.chats[chat].name);
                if !run[chat].insert(id) {
                    self.report(Violation::RunTwice, detail);
                } else if run[chat].last() != Some(&id) {
                    self.report(Violation::Reordered, detail);
                }
            }
        }
    }

    /// Everything that the chat has told, each thing in its turn and again only after a warning.
    fn read(&mut self, chat: &Chat) -> BTreeSet<News> {
        let (mut told, mut latest) = (BTreeSet::new(), None);
        for (index, text) in chat.shown.iter().enumerate() {
            let detail = format!("{}: text {index}, {:?}", chat.name, text.chars().take(120).collect::<String>());
            let Some(news) = news_in(chat, text) else {
                self.report(Violation::Stray, detail);
                continue;
            };
            let (mut is_repeat, mut is_late) = (false, false);
            // A turn that is cut short may have answered already, so its notice is due with its last message.
            let is_placed = |item| matches!(item, News::About(_, detail) if detail != Detail::NotAnswered || news.last() == Some(&item));
            for &item in &news {
                if !told.insert(item) {
                    is_repeat = true;
                } else if is_placed(item) {
                    is_late |= latest.replace(item) > Some(item);
                }
            }
            if is_late {
                self.report(Violation::Reordered, &detail);
            }
            if is_repeat && chat.shown[..index].last().is_some_and(|before| is_announcement(before)) {
                self.announced_repeats += 1;
            } else if is_repeat {
                self.report(Violation::UnannouncedRepeat, detail);
            }
        }
        told
    }

    fn check_outcomes(&mut self, evidence: &Evidence, chat: &Chat, news: &BTreeSet<News>) {
        // Such a notice does not say what the reply was about, so each excuses any one turn's answer.
        let excuses = news.iter().filter(|item| matches!(item, News::Undelivered(_))).count();
        let mut excused = BTreeSet::new();
        for &Said { id, parts } in &chat.said {
            let turn = evidence.turns.iter().find(|turn| messages_in(&turn.prompt).any(|taken| taken == id));
            let state =
                turn.map_or("absent from", |turn| if turn.is_completed { "completed in" } else { "cut short in" });
            let detail = format!("{}: m{id}, {state} Codex's record", chat.name);
            let is_told = |detail| news.contains(&News::About(id, detail));
            match turn {
                Some(turn) if !turn.is_completed && is_told(Detail::NotAnswered) => self.reported_interrupted += 1,
                _ if is_told(Detail::NotAnswered) => self.report(Violation::NotRecovered, detail),
                Some(_) if (0..parts).map(Detail::Part).all(is_told) => self.answered += 1,
                Some(turn) if turn.is_completed && (excused.contains(&turn.id) || excused.len() < excuses) => {
                    excused.insert(&turn.id);
                    self.reported_undelivered += 1;
                }
                _ => self.report(Violation::Lost, detail),
            }
        }
    }
}
