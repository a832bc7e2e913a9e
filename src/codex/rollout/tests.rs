use std::collections::BTreeMap;
use std::io::{Seek, SeekFrom, Write};

use proptest::prelude::*;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::model::ids::ThreadId;

struct Log {
    home: TempDir,
    file: File,
}

impl Log {
    fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        Self { file: create(home.path(), "rollout-2020-01-02T00-00-00-thread.jsonl"), home }
    }

    fn files(&self) -> Files {
        Files::discover(self.home.path(), &ThreadId("thread".into()))
    }

    fn reader(&self) -> Reader {
        Reader::at_present(self.files()).unwrap()
    }

    fn event(&mut self, payload: Value) {
        writeln!(self.file, r#"{{"type":"event_msg","payload":{payload}}}"#).unwrap();
    }

    fn boundary(&mut self, kind: &str, turn: &str) {
        writeln!(self.file, r#"{{"type":"event_msg","payload":{{"type":"{kind}","turn_id":"{turn}"}}}}"#).unwrap();
    }
}

fn create(home: &Path, name: &str) -> File {
    let day = home.join("sessions/2020/01/02");
    fs::create_dir_all(&day).unwrap();
    File::create(day.join(name)).unwrap()
}

fn capture(name: &str) -> Vec<u8> {
    fs::read(format!("{}/testkit/captures/rollouts/{name}.jsonl", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// A word for each new entry.
fn outline(reader: &mut Reader) -> Vec<String> {
    let mut words = Vec::new();
    let word = |what| match what {
        Happening::Started => "started".to_owned(),
        Happening::Input { .. } => "input".to_owned(),
        Happening::Said(TurnItem::Answer(_)) => "answer".to_owned(),
        Happening::Said(TurnItem::Interim(_)) => "interim".to_owned(),
        Happening::Said(_) => "commentary".to_owned(),
        Happening::Image(_) => "image".to_owned(),
        Happening::Ended(TurnEnd::Completed) => "completed".to_owned(),
        Happening::Ended(TurnEnd::Interrupted) => "interrupted".to_owned(),
        Happening::Ended(TurnEnd::Failed(problem)) => problem.code,
    };
    reader.read(|entry| words.push(word(entry.what))).unwrap();
    words
}

fn outline_of(name: &str) -> String {
    let mut log = Log::new();
    let mut reader = log.reader();
    log.file.write_all(&capture(name)).unwrap();
    outline(&mut reader).join(" ")
}

#[test]
fn reading_since_a_time_begins_with_the_turn_that_had_not_ended() {
    let mut log = Log::new();
    for (second, kind) in (0..6).zip(["task_started", "task_complete"].iter().cycle()) {
        let payload = json!({ "type": kind, "turn_id": (second / 2).to_string() });
        let time = Timestamp::from_second(second).unwrap();
        writeln!(log.file, r#"{{"timestamp":"{time}","type":"event_msg","payload":{payload}}}"#).unwrap();
    }
    for (second, max_turns, turns) in [(0, 9, 3), (1, 9, 3), (2, 9, 2), (5, 9, 1), (6, 9, 0), (0, 2, 2)] {
        let mut reader = Reader::since(log.files(), Timestamp::from_second(second).unwrap(), max_turns).unwrap();
        assert_eq!(outline(&mut reader), ["started", "completed"].repeat(turns), "since {second}");
    }
}

#[test]
fn both_dialects_read_the_same() {
    let turns = outline_of("paginated");
    assert_eq!(turns, outline_of("legacy"));
    assert!(turns.starts_with("started input commentary answer completed started input answer completed"), "{turns}");
    assert!(turns.ends_with("interrupted started input usage_limit started completed"), "{turns}");
    assert!(outline_of("legacy-0.101").starts_with("started input answer answer completed"));
}

#[test]
fn images_interim_messages_and_killed_turns_are_told_apart() {
    let turns = outline_of("paginated-image-async-subagent");
    assert!(turns.starts_with("started input image answer completed started input interim answer completed"));
    assert!(turns.ends_with("completed"), "{turns}");
    assert!(outline_of("paginated-killed").contains("interrupted started input answer completed"));
}

#[test]
fn an_image_logged_twice_counts_once_and_an_answer_logged_only_at_the_end_is_kept() {
    let mut log = Log::new();
    let mut reader = log.reader();
    log.boundary("task_started", "a");
    log.event(json!({ "type": "image_generation_end", "call_id": "i", "saved_path": "/i.png", "result": "aGk=" }));
    let call = json!({ "type": "image_generation_call", "id": "i", "result": "aGk=" });
    writeln!(log.file, "{}\nnot JSON", json!({ "type": "response_item", "payload": call })).unwrap();
    log.event(json!({ "type": "task_complete", "turn_id": "a", "last_agent_message": "Done." }));
    assert_eq!(outline(&mut reader), ["started", "image", "answer", "completed"]);
}

#[test]
fn the_present_is_the_open_turn_and_what_lies_before_it_is_never_read() {
    let mut log = Log::new();
    // A hole of a terabyte, which no reader could pass in the time of a test.
    log.file.seek(SeekFrom::Start(1 << 40)).unwrap();
    writeln!(log.file).unwrap();
    log.boundary("task_started", "old");
    log.boundary("task_complete", "old");
    assert_eq!(outline(&mut log.reader()), [""; 0]);
    assert_eq!(outline(&mut Reader::at_last_turn(log.files()).unwrap()), ["started", "completed"]);

    log.boundary("task_started", "new");
    log.event(json!({ "type": "user_message", "message": format!("task_complete{}", " ".repeat(600_000)) }));
    write!(log.file, r#"{{"type":"event_msg","payload":{{"type":"task_complete","#).unwrap();
    let mut reader = log.reader();
    assert_eq!(outline(&mut reader), ["started", "input"]);
    let bookmark = reader.bookmark();
    writeln!(log.file, r#""turn_id":"new"}}}}"#).unwrap();
    assert_eq!(outline(&mut reader), ["completed"]);
    assert_eq!(outline(&mut Reader::at(log.files(), &bookmark).unwrap()), ["started", "input", "completed"]);
}

#[test]
fn a_thread_is_followed_into_its_next_file_but_not_into_another_threads() {
    let mut log = Log::new();
    let mut reader = log.reader();
    log.boundary("task_started", "a");
    for name in ["other_thread", "thread_next"] {
        log.file = create(log.home.path(), &format!("rollout-2020-01-02T00-00-00-{name}.jsonl"));
        log.boundary("task_started", name);
    }
    assert_eq!(outline(&mut reader), ["started", "interrupted", "started"]);
    assert_eq!(reader.path(), log.reader().path());

    log.file.set_len(0).unwrap();
    assert!(reader.read(drop).is_err());
}

#[test]
fn mutants_of_every_capture_leave_turns_paired_and_the_transcript_bounded() {
    let mut mutator = testkit::hostile::Mutator::default();
    for capture in testkit::hostile::captures("rollouts") {
        let records: Vec<Value> = capture.lines().flat_map(serde_json::from_str).collect();
        for _ in 0..25 {
            let mutant: String = records.iter().map(|record| mutator.mutate(record, 2) + "\n").collect();
            let mut log = Log::new();
            let mut reader = log.reader();
            log.file.write_all(mutant.as_bytes()).unwrap();
            assert_paired(&mut reader);
            assert_paired(&mut Reader::at_last_turn(log.files()).unwrap());

            let (mut transcript, mut shown) = (transcript::Transcript::new("/home/owner/project"), BTreeMap::new());
            let mut on_piece =
                |piece: Piece<'_>| transcript.read(piece, &mut |at, entry| drop(shown.insert(at, entry)));
            History::open(log.home.path(), &reader.path, &mut on_piece).unwrap().read(&mut on_piece).unwrap();
            assert!(json!(shown).to_string().len() <= mutant.len());
        }
    }
}

#[test]
fn a_thread_that_is_a_fork_of_itself_ends_in_a_gap() {
    let mut log = Log::new();
    let base = json!({ "thread_id": "thread", "end_byte_offset": 1 });
    writeln!(log.file, "{}", json!({ "type": "session_meta", "payload": { "history_base": base } })).unwrap();
    let mut are_gaps = Vec::new();
    History::open(log.home.path(), log.reader().path(), |piece| are_gaps.push(matches!(piece, Piece::Gap))).unwrap();
    assert!(are_gaps[0] && are_gaps.len() <= 1001);
}

fn assert_paired(reader: &mut Reader) {
    let mut open = None;
    let check = |Entry { turn, what }| match what {
        Happening::Started => assert_eq!(open.replace(turn), None),
        Happening::Ended(_) => assert_eq!(open.take(), Some(turn)),
        _ => assert_eq!(open, Some(turn)),
    };
    reader.read(check).unwrap();
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, ..crate::model::seeded() })]

    #[test]
    fn wherever_writes_are_torn_the_entries_are_the_same(
        name in prop::sample::select(vec!["legacy", "paginated"]),
        cuts in prop::collection::btree_set(0..60_000usize, 1..30),
    ) {
        let (bytes, mut log) = (capture(name), Log::new());
        let (mut reader, mut seen, mut written) = (log.reader(), Vec::new(), 0);
        for cut in cuts.into_iter().chain([bytes.len()]) {
            log.file.write_all(&bytes[written..cut]).unwrap();
            written = cut;
            seen.extend(outline(&mut reader));
            prop_assert!(seen.ends_with(&outline(&mut log.reader())));
        }
        prop_assert_eq!(seen.join(" "), outline_of(name));
    }

    #[test]
    fn a_damaged_byte_leaves_turns_paired(at in 0..60_000usize, byte: u8) {
        let (mut bytes, mut log) = (capture("paginated"), Log::new());
        let mut reader = log.reader();
        bytes[at] = byte;
        log.file.write_all(&bytes).unwrap();
        assert_paired(&mut reader);
    }
}
