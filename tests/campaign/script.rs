//! What the owner writes, and how the model answers it.

use std::path::Path;
use std::time::Duration;

use fastrand::Rng;
use serde_json::json;
use testkit::model::{Request, Step};

use crate::evidence::{Said, messages_in};

/// Of about 500 characters each, which makes three chunks in most chats.
const LONG_ANSWER_PARTS: usize = 16;
const THINKING: Duration = Duration::from_millis(15);

/// `scratch` goes into the command line of any process that the message starts.
pub fn message(id: usize, rng: &mut Rng, scratch: &Path) -> (Said, String) {
    let (parts, wish) = match rng.u8(..20) {
        0..2 => (LONG_ANSWER_PARTS, "long".to_owned()),
        2 => (1, format!("follow {}", hex::encode(scratch.join("log").to_str().unwrap()))),
        _ => (1, "brief".to_owned()),
    };
    (Said { id, parts }, format!("m{id} {wish}"))
}

pub fn answer(request: &Request) -> Step {
    let followed = request.prompt().lines().find_map(|line| line.split_once(" follow "));
    if let (Some((_, path)), None) = (followed, request.tool_output()) {
        // It never ends by itself, and stays in the background after its turn.
        let command = format!("tail -n 0 -f '{}'", String::from_utf8(hex::decode(path).unwrap()).unwrap());
        return Step::call("exec_command", &json!({ "cmd": command, "login": false, "yield_time_ms": 250 }));
    }
    let mut paragraphs = Vec::new();
    for line in request.prompt().lines() {
        let Some(id) = messages_in(line).next() else { continue };
        let (parts, filler) = if line.ends_with(" long") { (LONG_ANSWER_PARTS, 500) } else { (1, 1) };
        paragraphs.extend((0..parts).map(|part| format!("r{id}p{part}{}", ".".repeat(filler))));
    }
    Step::Late(THINKING, Box::new(Step::say(&paragraphs.join("\n\n"))))
}
