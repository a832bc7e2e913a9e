//! Judges a round's evidence. It is pure, and knows of the bridge only the wording that an owner reads.

use std::collections::{BTreeMap, BTreeSet};

use crate::evidence::{Chat, Evidence, Review, Said, messages_in};
use crate::news::{Detail, News, Reader, Topic};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Violation {
    /// Neither answered in full nor reported as failed.
    Lost,
    /// Reported as failed, though Codex's record lacks it or has its answer.
    NotRecovered,
    /// Run more often than the owner asked.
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
    /// A message is here once for each time that the owner had it run again.
    pub retried: Vec<usize>,
}

pub fn check(evidence: &Evidence) -> Verdict {
    let mut verdict = Verdict::default();
    for chat in &evidence.chats {
        let reader = Reader { chat, turns: &evidence.turns };
        let news = verdict.read(reader);
        verdict.check_outcomes(reader, &news);
        verdict.check_approved_ran(reader, &evidence.marks);
        Topic::ALL.into_iter().for_each(|topic| verdict.check_responses(reader, topic));
        chat.review.iter().for_each(|review| verdict.check_releases(reader, review));
    }
    verdict.check_runs(evidence, "the model's prompts", evidence.prompts.iter());
    verdict.check_runs(evidence, "Codex's record", evidence.turns.iter().map(|turn| &turn.prompt));
    verdict.check_approvals(evidence);
    verdict.check_switches(evidence);
    evidence.survivors.iter().for_each(|command| verdict.report(Violation::Orphan, command));
    evidence.breakdowns.iter().for_each(|what| verdict.report(Violation::Breakdown, what));
    verdict
}

fn count<T: PartialEq>(items: &[T], item: &T) -> usize {
    items.iter().filter(|other| *other == item).count()
}

fn is_announced(reader: Reader<'_>, index: usize) -> bool {
    reader.chat.shown[..index].last().is_some_and(|before| reader.tells(before, News::MayBeRepeat))
}

fn name_text(chat: &Chat, index: usize) -> String {
    format!("{}: text {index}, {:?}", chat.name, chat.shown[index].chars().take(120).collect::<String>())
}

impl Verdict {
    fn report(&mut self, violation: Violation, detail: impl ToString) {
        self.violations.push((violation, detail.to_string()));
    }

    /// Each prompt is from one chat, and takes that chat's messages once and in order, but for retries.
    fn check_runs<'a>(&mut self, evidence: &Evidence, source: &str, prompts: impl Iterator<Item = &'a String>) {
        let chat_of = |id| evidence.chats.iter().position(|chat| chat.said.iter().any(|said| said.id == id));
        let mut run = vec![Vec::new(); evidence.chats.len()];
        for prompt in prompts {
            let chats = Vec::from_iter(messages_in(prompt).map(chat_of).collect::<BTreeSet<_>>());
            let [Some(chat)] = chats[..] else {
                self.report(Violation::Stray, format!("{prompt:?} in {source}"));
                continue;
            };
            for id in messages_in(prompt) {
                let detail = format!("{}: m{id} in {source}", evidence.chats[chat].name);
                if count(&run[chat], &id) > count(&self.retried, &id) {
                    self.report(Violation::RunTwice, detail);
                } else if run[chat].iter().any(|earlier| *earlier > id) && !self.retried.contains(&id) {
                    self.report(Violation::Reordered, detail);
                }
                run[chat].push(id);
            }
        }
    }

    /// Everything that the chat has told, each thing in its turn and again only after a warning. A retry wipes out
    /// what was told of its messages.
    fn read(&mut self, reader @ Reader { chat, .. }: Reader<'_>) -> BTreeSet<News> {
        let (mut told, mut latest, mut last_failed) = (BTreeSet::new(), None, Vec::new());
        for (index, text) in chat.shown.iter().enumerate() {
            let (detail, is_announced) = (name_text(chat, index), is_announced(reader, index));
            let Some(news) = reader.news_in(text) else {
                self.report(Violation::Stray, detail);
                continue;
            };
            let (mut is_repeat, mut is_late, mut failed) = (false, false, Vec::new());
            for &item in &news {
                match item {
                    News::Rerun(first) if last_failed.first() == Some(&first) => {
                        told.retain(
                            |it| !matches!(it, News::About(id, _) | News::Request(id) if last_failed.contains(id)),
                        );
                        self.retried.append(&mut last_failed);
                    }
                    News::Rerun(_) if is_announced && chat.shown[..index].contains(text) => is_repeat = true,
                    News::NothingToRerun if last_failed.is_empty() => {}
                    News::Rerun(_) | News::NothingToRerun => self.report(Violation::WrongEffect, &detail),
                    News::Response(_) | News::Approved(_) | News::Kept | News::MayBeRepeat => {}
                    _ if !told.insert(item) => is_repeat = true,
                    News::About(id, what) => {
                        failed.extend((what == Detail::NotAnswered).then_some(id));
                        // A turn that is cut short may have answered already, so its notice is due with its last message.
                        let is_placed = what != Detail::NotAnswered || news.last() == Some(&item);
                        is_late |= is_placed && !self.retried.contains(&id) && latest.replace(item) > Some(item);
                    }
                    News::Request(_) | News::Code(_) | News::Undelivered(_) => {}
                }
            }
            if !failed.is_empty() {
                last_failed = failed;
            }
            if is_late {
                self.report(Violation::Reordered, &detail);
            }
            if is_repeat && is_announced {
                self.announced_repeats += 1;
            } else if is_repeat {
                self.report(Violation::UnannouncedRepeat, detail);
            }
        }
        told
    }

    fn check_outcomes(&mut self, reader @ Reader { chat, turns }: Reader<'_>, news: &BTreeSet<News>) {
        // Such a notice does not say what the reply was about, so each excuses any one turn's answer.
        let excuses = news.iter().filter(|item| matches!(item, News::Undelivered(_))).count();
        let mut excused = BTreeSet::new();
        let withheld = chat.review.iter().flat_map(|review| &review.withheld);
        let withheld = BTreeSet::from_iter(withheld.filter_map(|text| reader.news_in(text)).flatten());
        for &Said { id, parts, .. } in &chat.said {
            let mut tries = turns.iter().filter(|turn| messages_in(&turn.prompt).any(|taken| taken == id));
            if tries.by_ref().take(count(&self.retried, &id)).filter(|turn| turn.is_completed).count() > 0 {
                self.report(Violation::NotRecovered, format!("{}: m{id}, completed before its retry", chat.name));
            }
            let turn = tries.next();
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
    fn check_responses(&mut self, reader @ Reader { chat, .. }: Reader<'_>, topic: Topic) {
        let (mut certain, mut possible) = (0, 0);
        for (index, text) in chat.shown.iter().enumerate() {
            if reader.tells(text, News::Response(topic)) {
                possible += 1;
                certain += usize::from(!is_announced(reader, index) || !chat.shown[..index].contains(text));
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
    fn check_releases(&mut self, reader @ Reader { chat, .. }: Reader<'_>, review: &Review) {
        let mut told = Vec::new();
        for (index, text) in chat.shown.iter().enumerate() {
            let earlier = Vec::from_iter(review.releases.iter().filter(|release| release.shown_before <= index));
            let mut is_released = true;
            for item in reader.news_in(text).unwrap_or_default() {
                told.push(item);
                is_released &= if item == News::MayBeRepeat {
                    earlier.windows(2).any(|pair| pair[0].reply == pair[1].reply)
                } else {
                    let releases = earlier.iter().filter(|release| reader.tells(&release.text, item));
                    releases.count() >= count(&told, &item)
                };
            }
            if !is_released {
                self.report(Violation::Unreleased, name_text(chat, index));
            }
        }
    }

    fn check_approvals(&mut self, Evidence { marks, approvals, .. }: &Evidence) {
        for (index, id) in marks.iter().enumerate() {
            let earlier_runs = count(&marks[..index], id);
            let given = approvals.iter().filter(|approval| approval.message == *id && approval.marks_before <= index);
            if earlier_runs > count(&self.retried, id) {
                self.report(Violation::Unapproved, format!("the command of m{id} ran twice"));
            } else if given.count() <= earlier_runs {
                self.report(Violation::Unapproved, format!("the command of m{id} ran with no approval before it"));
            }
        }
    }

    /// A yes that counted runs its command, unless the turn is cut short.
    fn check_approved_ran(&mut self, reader @ Reader { chat, turns }: Reader<'_>, marks: &[usize]) {
        let is_always_completed =
            |id| turns.iter().all(|turn| turn.is_completed || messages_in(&turn.prompt).all(|taken| taken != id));
        let (mut asking, mut asked) = (None, BTreeMap::new());
        for item in chat.shown.iter().filter_map(|text| reader.news_in(text)).flatten() {
            match item {
                News::Request(id) => asking = Some(id),
                News::Code(code) => asked.extend(asking.map(|id| (code, id))),
                News::Approved(code) => {
                    if let Some(id) = asked.get(&code).filter(|id| !marks.contains(id) && is_always_completed(**id)) {
                        self.report(Violation::WrongEffect, format!("the approved command of m{id} did not run"));
                    }
                }
                _ => {}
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
