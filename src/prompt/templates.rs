//! The starting text of the authority files, filled in from a few answers.

use std::collections::BTreeMap;
use std::path::Path;

use super::authority::{self, FILES};
use crate::model::problem::Problem;
use crate::settings::{plain_outside_quotes, private};

/// In the order of [`FILES`].
const TEMPLATES: [&str; 7] = [
    include_str!("../../authority-templates/AGENTS.md"),
    include_str!("../../authority-templates/SOUL.md"),
    include_str!("../../authority-templates/USER.md"),
    include_str!("../../authority-templates/SOURCE_RULES.md"),
    include_str!("../../authority-templates/TOOLS.md"),
    include_str!("../../authority-templates/IDENTITY.md"),
    include_str!("../../authority-templates/WORKFLOW_AUTO.md"),
];
const MAX_ANSWER_BYTES: usize = 8 << 10;

pub struct Question {
    /// Its name in an answers file and, in capitals, its placeholder.
    pub key: &'static str,
    pub prompt: &'static str,
    pub neutral: &'static str,
}

pub const QUESTIONS: &[Question] = &[
    Question { key: "owner_name", prompt: "What should the assistant call you?", neutral: "not given" },
    Question { key: "assistant_name", prompt: "What is the assistant's name?", neutral: "Codex" },
    Question { key: "language", prompt: "Which language should it answer in?", neutral: "the language of the message" },
    Question { key: "time_zone", prompt: "What is your time zone?", neutral: "that of this computer" },
    Question { key: "tone", prompt: "How should it sound?", neutral: "plain, calm and direct" },
    Question { key: "about", prompt: "Anything else that it should always know?", neutral: "nothing yet" },
];

/// A question without an answer takes its neutral one.
#[derive(Debug, Default, PartialEq)]
pub struct Answers(BTreeMap<&'static str, String>);

fn invalid(message: String) -> Problem {
    let keys: Vec<&str> = QUESTIONS.iter().map(|question| question.key).collect();
    Problem::new(
        "invalid_answers",
        message,
        format!("Answers are a JSON object with text for any of: {}.", keys.join(", ")),
    )
}

impl Answers {
    pub fn from_json(json: &str) -> Result<Self, Problem> {
        let given: BTreeMap<String, serde_json::Value> = serde_json::from_str(&plain_outside_quotes(json))
            .map_err(|error| invalid(format!("The answers are not a JSON object: {error}.")))?;
        let mut answers = Self::default();
        for (name, value) in given {
            let letters = |key: &str| key.replace(['_', '-', ' '], "").to_lowercase();
            let question = QUESTIONS.iter().find(|question| letters(question.key) == letters(&name));
            let question = question.ok_or_else(|| invalid(format!("{name} is not a known answer.")))?;
            if !value.is_null() {
                answers.set(question, value.as_str().ok_or_else(|| invalid(format!("{name} must be text.")))?)?;
            }
        }
        Ok(answers)
    }

    pub fn set(&mut self, question: &Question, answer: &str) -> Result<(), Problem> {
        let Question { key, .. } = question;
        if answer.len() > MAX_ANSWER_BYTES {
            return Err(invalid(format!("{key} is longer than {} KiB.", MAX_ANSWER_BYTES / 1024)));
        }
        if authority::first_placeholder(answer).is_some() {
            return Err(invalid(format!("{key} holds a placeholder in double braces.")));
        }
        if !answer.trim().is_empty() && self.0.insert(key, answer.trim().to_owned()).is_some() {
            return Err(invalid(format!("{key} is answered twice.")));
        }
        Ok(())
    }

    fn fill(&self, template: &str) -> String {
        QUESTIONS.iter().fold(template.to_owned(), |text, question| {
            let answer = self.0.get(question.key).map_or(question.neutral, String::as_str);
            text.replace(&format!("{{{{{}}}}}", question.key.to_uppercase()), answer)
        })
    }
}

/// What to do with a file that is already in the folder.
#[derive(Clone, Copy, PartialEq)]
pub enum Existing {
    Keep,
    Replace,
}

/// The files in `folder` that hold the owner's own words, which no set-up may replace unasked.
pub fn edited_files(folder: &Path) -> Vec<String> {
    let present = authority::list(folder).unwrap_or_default();
    let is_edited = |name: &String| {
        FILES.iter().zip(TEMPLATES).any(|(expected, template)| {
            let neutral = Answers::default().fill(template);
            let text = || private::read_text(&folder.join(name), authority::MAX_FILE_BYTES).ok();
            authority::is_named(name, expected) && text() != Some(neutral)
        })
    };
    present.into_iter().filter(is_edited).collect()
}

/// Returns the names of the files that it wrote.
pub fn write(folder: &Path, answers: &Answers, existing: Existing) -> Result<Vec<&'static str>, Problem> {
    let present = private::ensure_folder(folder).and_then(|()| authority::list(folder));
    let present = present.map_err(|flaw| flaw.problem(folder))?;
    let mut written = Vec::new();
    for (name, template) in FILES.into_iter().zip(TEMPLATES) {
        let found = present.iter().find(|found| authority::is_named(found, name));
        if found.is_none() || existing == Existing::Replace {
            let path = folder.join(found.map_or(name, String::as_str));
            private::write(&path, &answers.fill(template)).map_err(|flaw| flaw.problem(&path))?;
            written.push(name);
        }
    }
    Ok(written)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_question_has_a_place_and_every_place_a_question() {
        let all = TEMPLATES.concat();
        assert!(QUESTIONS.iter().all(|question| all.contains(&question.key.to_uppercase())));
        assert_eq!(authority::first_placeholder(&Answers::default().fill(&all)), None);
    }

    #[test]
    fn the_spelling_of_keys_does_not_matter_but_unknown_ones_do() {
        let clean = Answers::from_json(r#"{"owner_name": "Zoë"}"#).unwrap();
        assert_eq!(Answers::from_json(r#"{" OwnerName": " Zoë ", "tone": "", "about": null}"#).unwrap(), clean);
        assert_eq!(Answers::from_json("{\u{a0}\"owner_name\":\u{3000}\"Zoë\"}").unwrap(), clean);
        for (json, cause) in [
            (r#"{"owner": "Zoë"}"#, "owner is not a known answer"),
            (r#"{"tone": 3}"#, "tone must be text"),
            (r#"{"tone": "a", "Tone": "b"}"#, "tone is answered twice"),
            (r#"{"tone": "{{TONE}}"}"#, "placeholder"),
            ("{\n\"tone\": }", "line 2"),
        ] {
            assert!(Answers::from_json(json).unwrap_err().message.contains(cause), "{json}");
        }
    }
}
