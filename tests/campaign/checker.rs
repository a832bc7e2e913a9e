//! Judges a round's evidence. It is pure, and knows of the bridge only the wording that an owner reads.

use std::collections::BTreeSet;

use crate::evidence::{Chat, Evidence, Review, Said, messages_in};
use crate::news::{Detail, News, Topic, news_in};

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
    /// Shown in review mode before, or more often than, the operator released it.
    Unreleased,
    /// A command ran before its approval, without one, or twice on one.
    Unapproved,
    /// A chat command took no effect, or took it twice.
    WrongEffect,
    Orphan,
    Breakdown,
}

#[derive(Default)]
pub struct Verdict {
    pub violations: Vec<(Violation, String)>,
    pub answered: usize,
    pub withheld: usize,
    pub reported_interrupted: usize,
    pub reported_undelivered: usize,
    pub announced_repeats: usize,
}

pub fn check(evidence: &Evidence) -> Verdict {
    let mut verdict = Verdict::default();
    verdict.check_runs(evidence, "the model's prompts", evidence.prompts.iter());
    verdict.check_runs(evidence, "Codex's record", evidence.turns.iter().map(|turn| &turn.prompt));
    for chat in &evidence.chats {
        let news = verdict.read(chat);
        verdict.check_outcomes(evidence, chat, &news);
        Topic::ALL.into_iter().for_each(|topic| verdict.check_responses(chat, topic));
        chat.review.iter().for_each(|review| verdict.check_releases(chat, review));
    }
    verdict.check_approvals(evidence);
    verdict.check_switches(evidence);
    evidence.survivors.iter().for_each(|command| verdict.report(Violation::Orphan, command));
    evidence.breakdowns.iter().for_each(|what| verdict.report(Violation::Breakdown, what));
    verdict
}

fn tells(chat: &Chat, text: &str, item: News) -> bool {
    news_in(chat, text).is_some_and(|news| news.contains(&item))
}

fn is_announced(chat: &Chat, index: usize) -> bool {
    chat.shown[..index].last().is_some_and(|before| tells(chat, before, News::MayBeRepeat))
}

fn name_text(chat: &Chat, index: usize) -> String {
    format!("{}: text {index}, {:?}", chat.name, chat.shown[index].chars().take(120).collect::<String>())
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
            let detail = name_text(chat, index);
            let Some(news) = news_in(chat, text) else {
                self.report(Violation::Stray, detail);
                continue;
            };
            let (mut is_repeat, mut is_late) = (false, false);
            // A turn that is cut short may have answered already, so its notice is due with its last message.
            let is_placed = |item| matches!(item, News::About(_, detail) if detail != Detail::NotAnswered || news.last() == Some(&item));
            let is_told_once = |item: &News| !matches!(item, News::Response(_) | News::Kept | News::MayBeRepeat);
            for item in news.iter().copied().filter(is_told_once) {
                if !told.insert(item) {
                    is_repeat = true;
                } else if is_placed(item) {
                    is_late |= latest.replace(item) > Some(item);
                }
            }
            if is_late {
                self.report(Violation::Reordered, &detail);
            }
            if is_repeat && is_announced(chat, index) {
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
        let withheld = chat.review.iter().flat_map(|review| &review.withheld);
        let withheld = BTreeSet::from_iter(withheld.filter_map(|text| news_in(chat, text)).flatten());
        for &Said { id, parts, .. } in &chat.said {
            let turn = evidence.turns.iter().find(|turn| messages_in(&turn.prompt).any(|taken| taken == id));
            let state =
                turn.map_or("absent from", |turn| if turn.is_completed { "completed in" } else { "cut short in" });
            let detail = format!("{}: m{id}, {state} Codex's record", chat.name);
            let is_told = |detail| news.contains(&News::About(id, detail));
            let is_withheld = |detail| withheld.contains(&News::About(id, detail));
            match turn {
                Some(turn) if !turn.is_completed && is_told(Detail::NotAnswered) => self.reported_interrupted += 1,
                _ if is_told(Detail::NotAnswered) => self.report(Violation::NotRecovered, detail),
                Some(_) if (0..parts).map(Detail::Part).all(is_told) => self.answered += 1,
                Some(turn) if turn.is_completed && (0..parts).map(Detail::Part).all(is_withheld) => self.withheld += 1,
                Some(turn) if turn.is_completed && (excused.contains(&turn.id) || excused.len() < excuses) => {
                    excused.insert(&turn.id);
                    self.reported_undelivered += 1;
                }
                _ => self.report(Violation::Lost, detail),
            }
        }
    }

    /// Each command is answered once. After a warning, a text that has shown before may be a repeat or an answer.
    fn check_responses(&mut self, chat: &Chat, topic: Topic) {
        let (mut certain, mut possible) = (0, 0);
        for (index, text) in chat.shown.iter().enumerate() {
            if tells(chat, text, News::Response(topic)) {
                possible += 1;
                certain += usize::from(!is_announced(chat, index) || !chat.shown[..index].contains(text));
            }
        }
        let commands = topic.commands_in(chat);
        let detail = format!("{}: {certain} to {possible} answers to {commands} {topic:?} commands", chat.name);
        if certain > commands {
            self.report(Violation::UnannouncedRepeat, detail);
        } else if possible < commands {
            self.report(Violation::Lost, detail);
        }
    }

    /// Each showing takes a release that came before it. A warning comes only with a reply's second release.
    fn check_releases(&mut self, chat: &Chat, review: &Review) {
        let mut told = Vec::new();
        for (index, text) in chat.shown.iter().enumerate() {
            let earlier = Vec::from_iter(review.releases.iter().filter(|release| release.shown_before <= index));
            let mut is_released = true;
            for item in news_in(chat, text).unwrap_or_default() {
                told.push(item);
                is_released &= if item == News::MayBeRepeat {
                    earlier.windows(2).any(|pair| pair[0].reply == pair[1].reply)
                } else {
                    let releases = earlier.iter().filter(|release| tells(chat, &release.text, item));
                    releases.count() >= told.iter().filter(|other| **other == item).count()
                };
            }
            if !is_released {
                self.report(Violation::Unreleased, name_text(chat, index));
            }
        }
    }

    fn check_approvals(&mut self, Evidence { marks, approvals, .. }: &Evidence) {
        for (index, id) in marks.iter().enumerate() {
            if marks[..index].contains(id) {
                self.report(Violation::Unapproved, format!("the command of m{id} ran twice"));
            } else if !approvals.iter().any(|approval| approval.message == *id && approval.marks_before <= index) {
                self.report(Violation::Unapproved, format!("the command of m{id} ran with no approval before it"));
            }
        }
    }

    /// Each `/spark` switches the model once, and two between one prompt and the next cancel out.
    fn check_switches(&mut self, Evidence { chats, on_fast_model, .. }: &Evidence) {
        let commands: usize = chats.iter().map(|chat| Topic::Spark.commands_in(chat)).sum();
        let switches = [false].iter().chain(on_fast_model).zip(on_fast_model).filter(|(was, is)| was != is).count();
        if switches > commands || switches % 2 != commands % 2 {
            self.report(Violation::WrongEffect, format!("the model changed {switches} times for {commands} /spark"));
        }
    }
}
