//! Set-up as a person meets it, in a real terminal.

use std::cell::Cell;
use std::fs;

use testkit::app::{App, TITLE};
use testkit::bridge::Bridge;
use testkit::contract::{Origin, Provider};
use testkit::eventually;
use testkit::service_manager::ServiceManager;
use testkit::telegram::{OWNER, TOKEN, Telegram};
use testkit::terminal::Terminal;

use super::{code_in, config, keys, other_than};
use crate::{bound, bridge, prompts};

struct Person {
    terminal: Terminal,
    answers: Cell<usize>,
}

impl Person {
    /// The fake's address is all that a real first run would not have.
    fn begins(bridge: &Bridge, chat: &Telegram, flags: &[&str]) -> Self {
        let address = format!("telegram.api_base={}", chat.url());
        Self {
            terminal: Terminal::cli(bridge, &[&["setup", "--set", &address], flags].concat()),
            answers: Cell::new(0),
        }
    }

    /// Waits until the question is the open one.
    #[track_caller]
    fn reads(&self, question: &str) -> &Terminal {
        self.terminal.expect(&format!("◆  {question}"));
        self.answers.set(self.answers.get() + 1);
        &self.terminal
    }

    #[track_caller]
    fn code(&self) -> String {
        eventually("the code", || code_in(&self.terminal.screen()))
    }

    #[track_caller]
    fn pairs_and_tests(&self, chat: &Telegram) {
        chat.say(&format!("/start {}", self.code()));
        self.reads("Is that you?").press("y");
        self.terminal.expect("Now a test");
        self.terminal.press("Enter");
        chat.say("hello");
        self.reads("Send it to your chat?").expect("hello");
        assert_eq!(chat.texts(), [""; 0]);
        self.terminal.press("Enter");
    }
}

#[test]
fn the_first_run_takes_seven_answers_and_binds_no_stranger() {
    let (chat, mut bridge) = (Telegram::default(), bridge());
    let manager = ServiceManager::stand_in_for(&mut bridge);
    fs::remove_dir_all(bridge.home()).unwrap();
    fs::create_dir(bridge.root().join("my project")).unwrap();
    chat.say("/start");

    let person = Person::begins(&bridge, &chat, &[]);
    person.reads("In which folder").enter(r"~/my\ project");
    person.reads("Which chat").press("Enter");
    person.reads("The bot's token").enter(TOKEN);
    let code = person.code();
    for text in ["let me in", &other_than(&code, 0)] {
        Provider::deliver(&chat, &chat.event(Origin::Stranger, text));
    }
    person.terminal.expect("A wrong code came from 5550100002");
    assert!(bridge.cli_error(&["run"]).contains("already running"));
    person.pairs_and_tests(&chat);
    person.reads("Turn on full mode").press("y");
    person.reads("Run the bridge in the background").press("Enter");
    person.terminal.expect("exit 0");

    let screen = person.terminal.screen();
    assert_eq!(person.answers.get(), 7);
    assert!(screen.contains("What leaves this computer") && !screen.contains(TOKEN), "{screen}");
    let folder = bridge.root().join("my project");
    for key in [format!("owner_id = {OWNER}"), format!("chat_id = {OWNER}"), format!("cwd = {folder:?}")] {
        assert!(keys(&bridge).contains(&key), "{key}");
    }
    let example = include_str!("../../../examples/config.toml");
    assert!(example.lines().filter(|line| line.starts_with('#')).all(|comment| config(&bridge).contains(comment)));

    assert_eq!(manager.running().len(), 1);
    Provider::deliver(&chat, &chat.event(Origin::Stranger, "and now?"));
    assert_eq!(crate::transcript(&chat), ["echo: hello"]);
    assert_eq!(prompts(&bridge), ["hello"]);
}

#[test]
fn a_wrong_token_is_asked_again_and_a_sender_who_is_not_confirmed_is_not_bound() {
    let (chat, bridge) = (Telegram::default(), bridge());
    let before = config(&bridge);
    let person = Person::begins(&bridge, &chat, &["--transport", "Telegram"]);
    person.reads("In which folder").enter("nowhere");
    person.terminal.expect("nowhere is not a folder");
    person.reads("In which folder").press("Enter");
    person.reads("The bot's token").enter("55:hunter2-hunter2");
    person.terminal.expect("Telegram answered 401");
    person.reads("The bot's token").enter(&format!(" {TOKEN} "));
    let mut onlooker = chat.event(Origin::Stranger, &person.code());
    onlooker["message"]["from"]["first_name"] = "You\n\u{1b}[2J".into();
    Provider::deliver(&chat, &onlooker);
    person.reads("Is that you?").expect(r"The code came from 5550100002 (“You \u{1b}[2J”)");
    person.terminal.press("Enter");
    person.terminal.expect("exit 1");
    assert_eq!((config(&bridge), chat.texts(), bridge.model.prompts()), (before, vec![], vec![]));
}

#[test]
fn a_second_run_changes_nothing_and_a_held_reply_earns_no_full_mode() {
    let (chat, mut bridge) = bound("");
    bridge.add_settings("# my own note\n");
    let before = config(&bridge);
    let terminal = Terminal::cli(&bridge, &["setup"]);
    let person = Person { terminal, answers: Cell::new(0) };
    person.reads("In which folder").press("Enter");
    person.reads("Which chat").press("Enter");
    person.terminal.expect("Now a test");
    chat.say("hello");
    person.reads("Send it to your chat?").press("n");
    person.terminal.expect("exit 0");
    assert_eq!((config(&bridge), chat.texts()), (before, vec![]));
    bridge.start();
    assert_eq!(bridge.await_list("/pending", 1)[0]["text"], "echo: hello");
    assert!(bridge.cli_error(&["setup", "--transport", "none"]).contains("Stop it first"));
}

#[test]
fn with_the_desktop_app_it_takes_eight_answers() {
    let (chat, mut bridge) = (Telegram::default(), bridge());
    let _app = App::start(&mut bridge);
    bridge.set("codex.backend", "").set("codex.task_id", "").set("codex.app_path", "/bin/false");
    let person = Person::begins(&bridge, &chat, &[]);
    person.reads("Which Codex should answer?").press("Down");
    person.terminal.press("Enter");
    person.reads("The task's title").enter(TITLE);
    person.reads("Which chat").press("Enter");
    person.reads("The bot's token").enter(TOKEN);
    bridge.model.script([testkit::model::Step::say("hello back")]);
    person.pairs_and_tests(&chat);
    person.reads("Turn on full mode").press("Enter");
    person.reads("Run the bridge in the background").press("n");
    person.terminal.expect("exit 0");
    assert_eq!((person.answers.get(), chat.texts()), (8, vec!["hello back".to_owned()]));
    for key in [r#"backend = "app""#, r#"task_title = "Bridge""#, r#"mode = "review""#] {
        assert!(keys(&bridge).contains(&key.to_owned()), "{key}");
    }
}

#[test]
fn ctrl_c_during_the_test_keeps_the_binding_and_frees_the_home() {
    let (chat, mut bridge) = (Telegram::default(), bridge());
    let person = Person::begins(&bridge, &chat, &["--transport=telegram", "--folder=."]);
    person.reads("The bot's token").enter(TOKEN);
    chat.say(&person.code());
    person.reads("Is that you?").press("y");
    person.terminal.expect("Now a test");
    chat.say("/help");
    person.terminal.expect("Ctrl-C leaves it");
    person.terminal.press("C-c");
    eventually("set-up to end", || (bridge.cli(&["pending"]).code == Some(3)).then_some(()));
    bridge.set("bridge.mode", "full").start();
    assert_eq!(crate::transcript(&chat), [""; 0]);
}
