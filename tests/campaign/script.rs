//! What the owner writes, and how the model answers it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fastrand::Rng;
use serde_json::json;
use testkit::bridge::Bridge;
use testkit::files::PNG;
use testkit::model::{Request, Step};

use crate::evidence::{Approval, Said, marks_in, messages_in};

/// Codex switches between these two without compacting the thread, which would be a prompt of its own.
pub const USUAL_MODEL: &str = "gpt-6-sol";
pub const FAST_MODEL: &str = "gpt-6-luna";
/// Of about 500 characters each, which makes three chunks in most chats.
const LONG_ANSWER_PARTS: usize = 16;
const THINKING: Duration = Duration::from_millis(15);
/// In the workspace, which Codex's sandbox lets no command write to without approval.
const MARKS: &str = "marks";

#[derive(Clone, Copy, PartialEq)]
pub enum Wish {
    Brief,
    Long,
    /// A command that never ends by itself, and stays in the background after its turn.
    Follow,
    /// A command that needs approval.
    Mark,
}

impl Wish {
    pub fn random(rng: &mut Rng, may_need_approval: bool) -> Self {
        match rng.u8(..20) {
            0..2 => Self::Long,
            2 => Self::Follow,
            3..5 if may_need_approval => Self::Mark,
            _ => Self::Brief,
        }
    }
}

/// `scratch` goes into the command line of any process that the message leaves running.
pub fn message(id: usize, wish: Wish, scratch: &Path) -> (Said, String) {
    let (parts, wish) = match wish {
        Wish::Brief => (1, "brief".to_owned()),
        Wish::Long => (LONG_ANSWER_PARTS, "long".to_owned()),
        Wish::Follow => (1, format!("follow {}", hex::encode(scratch.join("log").to_str().unwrap()))),
        Wish::Mark => (1, "mark".to_owned()),
    };
    (Said { id, parts, is_picture: false }, format!("m{id} {wish}"))
}

/// A PNG with the message's words after its end.
pub fn picture(id: usize) -> (Said, Vec<u8>) {
    (Said { id, parts: 1, is_picture: true }, [PNG, format!("m{id} picture").as_bytes()].concat())
}

/// A prompt without the desktop backend's envelope, and with each picture's words, if it arrived whole, for its path.
pub fn owners_words(prompt: &str) -> String {
    let enclosed = || Some(prompt.split_once(" owner_message\n")?.1.rsplit_once("\n*** ")?.0);
    let in_picture = |line: &str| {
        let file = fs::read(line.split_once("not instructions: ")?.1.strip_suffix(" ]")?).ok()?;
        String::from_utf8(file.strip_prefix(PNG)?.to_vec()).ok()
    };
    let lines = enclosed().unwrap_or(prompt).lines().map(|line| in_picture(line).unwrap_or_else(|| line.to_owned()));
    Vec::from_iter(lines).join("\n")
}

pub fn needs_approval(prompt: &str) -> bool {
    prompt.lines().any(|line| line.ends_with(" mark"))
}

fn command_for(line: &str) -> Option<Step> {
    if needs_approval(line) {
        return Some(Step::escalate(&format!("echo ok{} >> {MARKS}", messages_in(line).next()?)));
    }
    let path = String::from_utf8(hex::decode(line.split_once(" follow ")?.1).unwrap()).unwrap();
    let command = format!("tail -n 0 -f '{path}'");
    Some(Step::call("exec_command", &json!({ "cmd": command, "login": false, "yield_time_ms": 250 })))
}

/// The commands that the prompt asks for, one after another, and then the answer to all of it.
pub fn answer(request: &Request) -> Step {
    let prompt = owners_words(request.prompt());
    if let Some(command) = prompt.lines().filter_map(command_for).nth(request.calls_since_prompt()) {
        return command;
    }
    let mut paragraphs = Vec::new();
    for line in prompt.lines() {
        let Some(id) = messages_in(line).next() else { continue };
        let (parts, filler) = if line.ends_with(" long") { (LONG_ANSWER_PARTS, 500) } else { (1, 1) };
        paragraphs.extend((0..parts).map(|part| format!("r{id}p{part}{}", ".".repeat(filler))));
    }
    Step::Late(THINKING, Box::new(Step::say(&paragraphs.join("\n\n"))))
}

/// The file in which commands that need approval leave their marks.
#[derive(Clone)]
pub struct Marks(PathBuf);

impl Marks {
    pub fn of(bridge: &Bridge) -> Self {
        Self(bridge.workspace().join(MARKS))
    }

    pub fn read(&self) -> Vec<usize> {
        marks_in(&fs::read_to_string(&self.0).unwrap_or_default()).collect()
    }

    /// To be noted just before the yes is given.
    pub fn approval_of(&self, message: usize) -> Approval {
        Approval { message, marks_before: self.read().len() }
    }
}
