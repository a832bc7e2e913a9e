use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::Value;
use testkit::process::run_with_input;
use testkit::terminal::Terminal;

use crate::bridge;

const BINARY: &str = env!("CARGO_BIN_EXE_codex-bridge");

#[test]
fn status_has_an_exit_code_for_each_condition() {
    let mut bridge = bridge();
    let down = bridge.cli(&["status"]);
    assert!(down.code == Some(3) && down.stderr.contains("is not running"), "{down:?}");
    assert_eq!(bridge.cli(&["status", "--wrong"]).code, Some(2));
    bridge.start();
    let table = bridge.cli_ok(&["status"]);
    assert!(table.contains("review mode: healthy") && !table.contains('\x1b'), "{table}");
    bridge.stop();
    bridge.set("codex.bin", "/nowhere/codex").launch();
    bridge.await_health("session", "state", "failing");
    let ailing = bridge.cli(&["status"]);
    assert!(ailing.code == Some(4) && ailing.stdout.contains("set `codex.bin`"), "{ailing:?}");
}

#[test]
fn watching_follows_the_service_up_and_down_and_heeds_no_color() {
    let mut bridge = bridge();
    let coloured = Terminal::run(&bridge, BINARY, &["status", "--watch"]);
    let plain = Terminal::run(&bridge, "env", &["NO_COLOR=1", BINARY, "status", "--watch"]);
    coloured.expect("is not running");
    bridge.start();
    for (terminal, has_colour) in [(&coloured, true), (&plain, false)] {
        terminal.expect("review mode: healthy");
        let screen =
            testkit::eventually("a whole table", || Some(terminal.styled_screen()).filter(|it| it.contains("idle")));
        assert_eq!((screen.contains("\x1b["), screen.matches("ACTOR").count()), (has_colour, 1), "{screen}");
    }
    bridge.stop();
    testkit::eventually("the table to go", || (!coloured.styled_screen().contains("ACTOR")).then_some(()));
}

#[test]
fn watching_as_json_gives_a_line_each_time_until_nobody_reads() {
    let bridge = bridge();
    let mut child = bridge.command(&["status", "--watch", "--json"]).stdout(Stdio::piped()).spawn().unwrap();
    for line in BufReader::new(child.stdout.take().unwrap()).lines().take(2) {
        assert_eq!(serde_json::from_str::<Value>(&line.unwrap()).unwrap()["code"], "not_running");
    }
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_wait_shows_a_spinner_that_leaves_no_trace() {
    let mut bridge = bridge();
    bridge.start();
    let codex = bridge.codex_pid();
    testkit::process::signal(codex, testkit::process::Signal::STOP);
    let terminal = Terminal::run(&bridge, "sh", &["-c", "\"$0\" ask hello; read -r _", BINARY]);
    terminal.expect("Codex is working");
    testkit::process::signal(codex, testkit::process::Signal::CONT);
    terminal.expect("echo: hello");
    assert_eq!(terminal.screen().trim(), "echo: hello");
}

#[test]
fn bash_completes_subcommands() {
    let bridge = bridge();
    let asking = "COMP_WORDS=(codex-bridge service un); COMP_CWORD=2\n\
                  $(complete -p codex-bridge | sed 's/.*-F \\([^ ]*\\).*/\\1/') codex-bridge un service; echo $COMPREPLY";
    let ran = run_with_input(&mut Command::new("bash"), &(bridge.cli_ok(&["completions", "bash"]) + asking));
    assert_eq!(ran.stdout, "uninstall\n", "{ran:?}");
    for shell in ["zsh", "Fish"] {
        assert!(bridge.cli_ok(&["completions", shell]).contains("keep-awake"));
    }
}
