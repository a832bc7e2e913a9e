//! The example helpers, run as the example manifest runs them.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use testkit::codex::repository;
use testkit::process::run_with_input;
use testkit::python::interpreter;

use crate::bridge;

const CALENDAR: &str = include_str!("calendar.ics");

#[test]
fn the_example_manifest_works_once_its_paths_are_filled_in() {
    let mut bridge = bridge();
    let manifest = fs::read_to_string(repository().join("examples/helpers/manifest.json")).unwrap();
    let manifest = manifest.replace("/path/to/codex-bridge", repository().to_str().unwrap());
    let manifest = manifest.replace("/usr/bin/python3", interpreter().to_str().unwrap());
    let mut manifest: Value =
        serde_json::from_str(&manifest.replace("/path/to", bridge.root().to_str().unwrap())).unwrap();
    let helpers = manifest["helpers"].as_array_mut().unwrap();
    // Python starts slowly on a busy machine.
    helpers.iter_mut().for_each(|helper| helper["timeoutMs"] = json!(60_000));
    bridge.set_helpers(helpers);
    let write = |path, text| testkit::forest::write(bridge.root(), path, text);
    write("notes/House.MD", "\u{feff}The bins go out on Monday.\r\n \r\nThe café's alarm code is in the drawer.\r\n");
    write("notes/keys.pem", "alarm");
    write("calendar.ics", CALENDAR);

    let shown = bridge.cli_ok(&["helpers", "test", "documents", "--query", "Where is the CAFE alarm?"]);
    assert!(shown.ends_with("}\n> notes/House.MD:3\n> The café's alarm code is in the drawer.\n"), "{shown}");
    assert!(bridge.cli_ok(&["helpers", "test", "agenda"]).contains(": Stand-up\n"));
    write("calendar.ics", &CALENDAR[..300]);
    assert!(bridge.cli_error(&["helpers", "test", "agenda"]).contains("calendar.ics is not a whole iCalendar file"));
}

#[test]
fn the_agenda_follows_repeats_exceptions_and_zones_and_admits_what_it_cannot() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("calendar.ics");
    for text in [CALENDAR.to_owned(), format!("\u{feff}{}", CALENDAR.replace('\n', "\r\n"))] {
        fs::write(&path, text).unwrap();
        let mut command = Command::new(interpreter());
        command.arg(repository().join("examples/helpers/agenda.py")).arg(&path).env_clear();
        // New York has changed its clocks by then, and Lisbon has not.
        let input = json!({ "now": "2027-03-15T08:00:00+00:00", "timeZone": "Europe/Lisbon" });
        let ran = run_with_input(&mut command, &input.to_string());
        let answer: Value = serde_json::from_str(&ran.stdout).expect(&ran.stderr);
        let expected = [
            "Sat 2027-03-13 all day to 2027-03-15: Trip",
            "Mon 2027-03-15 13:00 to 13:15: Stand-up",
            "Tue 2027-03-16 all day: Aniversário da mãe",
            "Thu 2027-03-18 19:00 to 21:00: Book club at Library",
            "Fri 2027-03-19 16:00 to 16:15: Stand-up, moved",
            "Time not understood: Payday (VALUE=DATE:20270129 FREQ=MONTHLY;BYDAY=MO,FR;BYSETPOS=-1)",
        ];
        assert_eq!(answer["text"], expected.join("\n"));
    }
}
