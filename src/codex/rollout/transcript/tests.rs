use std::fs;

use proptest::prelude::*;
use serde_json::json;
use testkit::activity::{answer_line, captured, item_line};

use super::*;
use crate::codex::rollout::History;

/// Reads `log`, which may go on from the captured `paginated` session, archived and packed.
fn read(log: &str) -> (Vec<Entry>, Transcript, tempfile::TempDir) {
    let home = tempfile::tempdir().unwrap();
    let (path, archive) = (home.path().join("log.jsonl"), home.path().join("archived_sessions"));
    fs::write(&path, log).unwrap();
    if log.contains("history_base") {
        fs::create_dir(&archive).unwrap();
        let base = zstd::encode_all((captured("paginated") + &answer_line("after the fork")).as_bytes(), 1).unwrap();
        fs::write(archive.join("rollout-2027-01a2d756-fd06-7e22-9b47-4047ce84d3ff.jsonl.zst"), base).unwrap();
    }
    let (mut entries, mut transcript) = (std::collections::BTreeMap::new(), Transcript::new("/home/owner/project"));
    let mut on_piece =
        |piece: Piece<'_>| transcript.read(piece, &mut |index, entry| drop(entries.insert(index, entry)));
    History::open(home.path(), &path, &mut on_piece).unwrap().read(&mut on_piece).unwrap();
    (entries.into_values().collect(), transcript, home)
}

fn outline(log: &str) -> Vec<String> {
    let line = |entry: &Entry| {
        let outcome = entry.outcome.map(|outcome| format!(" {outcome:?}")).unwrap_or_default();
        let sections: String = entry.sections.iter().map(|it| format!(" [{}: {}]", it.label, it.text.trim())).collect();
        format!("{:?} {}{outcome}{sections}", entry.kind, entry.text.chars().take(16).collect::<String>())
    };
    read(log).0.iter().map(line).collect()
}

fn lines(records: &[(&str, Value)]) -> String {
    records.iter().map(|(kind, payload)| format!("{}\n", json!({ "type": kind, "payload": payload }))).collect()
}

fn call(name: &str, arguments: &Value) -> (&'static str, Value) {
    (
        "response_item",
        json!({ "type": "function_call", "call_id": name, "name": name, "arguments": arguments.to_string() }),
    )
}

fn output(name: &str, output: &str) -> (&'static str, Value) {
    ("response_item", json!({ "type": "function_call_output", "call_id": name, "output": output }))
}

#[test]
fn both_dialects_show_the_same_session() {
    let expected = [
        "User @THINK @COMMENT ",
        "Thinking **Planning** Loo",
        "Agent Working on it.",
        "Action Command Completed [Command: echo hi] [Output: hi]",
        "Agent tool said: Chunk",
        "User @PATCH notes.txt",
        "Action Edit Completed [notes.txt (new): +hello]",
        "Agent tool said: Exit ",
        "User What is this?",
        "Agent echo: What is th",
        "User @COMMENT @SLOW 5",
        "Agent Working on it.",
        "Activity The turn was int",
        "User @EUSAGE",
        "Activity Codex has reache Failed",
        "Activity The context was ",
    ];
    assert_eq!(outline(&captured("paginated")), expected);
    assert_eq!(outline(&captured("legacy")), expected);
    assert_eq!(outline(&captured("legacy-0.101"))[..6], expected[..6]);
}

#[test]
fn a_fork_shows_what_it_inherited_and_no_more() {
    let (fork, own) =
        (captured("paginated-fork"), ["User in the fork".to_owned(), "Agent echo: in the for".to_owned()]);
    assert_eq!(outline(&fork), [&outline(&captured("paginated"))[..], &own].concat());
    assert_eq!(
        outline(&fork.replace("4047ce84d3ff", "0")),
        [&["Activity The earlier hist".to_owned()][..], &own].concat()
    );
}

#[test]
fn what_was_meant_for_the_model_never_shows() {
    let mut log = ["paginated", "legacy", "legacy-0.101", "paginated-image-async-subagent"].map(captured).concat();
    log = log.lines().filter(|line| !line.contains("tool said")).map(|line| format!("{line}\n")).collect();
    for item in [
        json!({ "type": "Reasoning", "summary_text": ["shown"], "raw_content": ["PRIVATE"] }),
        json!({ "type": "HookPrompt", "fragments": [{ "text": "PRIVATE" }] }),
        json!({ "type": "Novelty", "text": "PRIVATE", "content": [{ "text": "PRIVATE" }] }),
    ] {
        log += &item_line(&item);
    }
    log += &lines(&[
        ("event_msg", json!({ "type": "agent_reasoning_raw_content", "text": "PRIVATE" })),
        ("response_item", json!({ "type": "message", "role": "user", "content": [{ "text": "PRIVATE" }] })),
        call("notes", &json!({ "text": "PRIVATE" })),
        output("notes", "PRIVATE"),
        call("request_user_input", &json!({})),
        output("request_user_input", "PRIVATE"),
    ]);
    let shown = json!(read(&log).0).to_string();
    assert!(["PRIVATE", "built-in text", "b3BhcXVl"].iter().all(|hidden| !shown.contains(hidden)), "{shown}");
    assert!(["shown", "Novelty", "Subagent child: started"].iter().all(|it| shown.contains(it)), "{shown}");
    assert_eq!(shown.matches(r#""text":"Half way there.""#).count(), 1);
}

#[test]
fn a_command_shows_from_its_start_to_whatever_ends_it() {
    let (start, turn) =
        (call("exec_command", &json!({ "cmd": "make" })), ("event_msg", json!({ "type": "task_started" })));
    let goes_on = output("exec_command", "Wall time: 1.0 seconds\nProcess running with session ID 1\nOutput:\n");
    let item = json!({ "type": "CommandExecution", "id": "exec_command", "command": ["make"], "status": "failed" });
    let ends = ("event_msg", json!({ "type": "item_completed", "item": item }));
    for (later, outcome) in [
        (vec![], "Running"),
        (vec![turn.clone()], "Interrupted"),
        (vec![goes_on.clone(), turn.clone()], "Background"),
        (vec![goes_on, turn, ends.clone(), ends], "Failed"),
    ] {
        let log = lines(&[vec![start.clone()], later].concat());
        assert_eq!(outline(&log), [format!("Action Command {outcome} [Command: make]")]);
    }
}

#[test]
fn a_question_needs_input_until_it_is_answered() {
    let asked = call("request_user_input", &json!({ "questions": [{ "question": "Which?" }] }));
    let log = [asked, output("request_user_input", "{}")];
    let status = |count| read(&lines(&log[..count])).1.standing.status;
    assert_eq!([status(1), status(2)], [Status::NeedsInput, Status::Working]);
}

#[test]
fn a_generated_image_is_read_from_its_record() {
    let (entries, transcript, _home) = read(&captured("paginated-image-async-subagent"));
    assert_eq!((entries[1].text.as_str(), entries[1].attachments.len()), ("Generate image", 1));
    assert_eq!(transcript.assets[0].load().unwrap().0, "image/png");
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 48, ..crate::model::seeded() })]

    #[test]
    fn lost_and_damaged_lines_cost_only_themselves(lost in prop::collection::vec((0..73usize, 0..400usize), 0..20)) {
        let mut log: Vec<String> = captured("paginated").lines().map(str::to_owned).collect();
        for (line, length) in lost {
            log[line] = log[line].chars().take(length).collect();
        }
        let shown = outline(&(log.join("\n") + "\n" + &answer_line("last")));
        prop_assert_eq!(shown.last().unwrap(), "Agent last");
    }
}
