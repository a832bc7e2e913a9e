//! Set-up by flags alone, with every transport.

use std::fs::{self, File};
use std::process::Child;

use testkit::bluebubbles::BlueBubbles;
use testkit::bridge::Bridge;
use testkit::contract::{Origin, Proof, Provider};
use testkit::eventually;
use testkit::sendblue::Sendblue;
use testkit::slack::Slack;
use testkit::teams::Teams;
use testkit::telegram::Telegram;
use testkit::whatsapp::WhatsApp;

use super::{code_in, config, keys, other_than};
use crate::bridge;
use crate::contract::Case;

/// What nobody should have to look up.
const BINDING: [&str; 8] =
    ["owner_id", "chat_id", "team_id", "channel_id", "owner_number", "owner_handle", "chat_guid", "conversation_id"];

/// The fake's settings as flags, but for the keys in `left_out`.
fn flags_for(bridge: &Bridge, chat: &dyn Provider, left_out: &[&str]) -> Vec<String> {
    let (name, settings) = (chat.terms().name, chat.settings());
    let mut flags = vec!["setup".to_owned(), format!("--transport={name}")];
    for (key, value) in
        settings.lines().filter_map(|line| line.split_once(" = ")).filter(|(key, _)| !left_out.contains(key))
    {
        let (value, file) = (value.trim_matches('\''), bridge.root().join(key));
        fs::write(&file, format!("\u{feff}{value}\r\n")).unwrap();
        flags.push(match chat.terms().credentials.contains(&key) {
            true => format!("--secret={name}.{key}={}", file.display()),
            false => format!("--set={name}.{key}={value}"),
        });
    }
    flags
}

struct Script<'a> {
    bridge: &'a Bridge,
    child: Child,
}

impl<'a> Script<'a> {
    fn run(bridge: &'a Bridge, flags: &[String], more: &[&str]) -> Self {
        let log = File::create(bridge.root().join("log")).unwrap();
        let mut command = bridge.command(&[]);
        command.args(flags).args(more).stdout(log.try_clone().unwrap()).stderr(log);
        Self { bridge, child: command.spawn().unwrap() }
    }

    fn pair(bridge: &'a Bridge, chat: &dyn Provider, more: &[&str]) -> Self {
        Self::run(bridge, &flags_for(bridge, chat, &BINDING), &[&["--accept-sender"], more].concat())
    }

    #[track_caller]
    fn expect(&self, text: &str) {
        eventually(&format!("set-up to say {text:?}"), || self.bridge.log().contains(text).then_some(()));
    }

    #[track_caller]
    fn code(&self) -> String {
        eventually("the code", || code_in(&self.bridge.log()))
    }

    #[track_caller]
    fn ends_with(mut self, status: i32, text: &str) {
        assert_eq!(eventually("set-up to end", || self.child.try_wait().unwrap()).code(), Some(status));
        assert!(self.bridge.log().contains(text));
    }
}

impl Drop for Script<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// `is_pushed`: during pairing, messages come to the webhook.
fn the_code_binds_its_sender(chat: Box<dyn Provider>, is_pushed: bool) {
    let bridge = bridge();
    let script = Script::pair(&bridge, &*chat, &["--test=send", "--mode=full"]);
    let code = script.code();
    if is_pushed {
        chat.connect(Some(bridge.port()));
        let forged = chat.event(Origin::Stranger, &code).to_string();
        assert_eq!(chat.push(forged.as_bytes(), Proof::Wrong).send(bridge.port(), forged.as_bytes()), Some(401));
    }
    chat.deliver(&chat.event(Origin::Stranger, &other_than(&code, 0)));
    script.expect("A wrong code came from");
    let owners = chat.event(Origin::Owner, &code);
    chat.deliver(&owners);
    script.expect("Now a test");
    chat.connect(Some(bridge.port()));
    chat.deliver(&owners);
    chat.say("hello");
    script.ends_with(0, "Replies go out by themselves");
    chat.connect(None);

    let doctor = bridge.cli_ok(&["doctor"]);
    for (key, value) in chat.settings().lines().filter_map(|line| line.split_once(" = ")) {
        let value = value.trim_matches('\'');
        assert!(config(&bridge).contains(value), "{key}");
        assert!(
            !chat.terms().credentials.contains(&key) || !bridge.log().contains(value) || key == "verify_token",
            "{key}"
        );
        assert!(!doctor.contains(value), "{key}");
    }
    let mut case = Case { bridge, chat };
    case.start();
    case.chat.deliver(&case.chat.event(Origin::Stranger, "and now?"));
    case.assert_answered(&["hello"]);
}

macro_rules! the_code_binds_its_sender {
    ($($name:ident: $fake:expr, $is_pushed:expr;)*) => {$(
        #[test]
        fn $name() {
            the_code_binds_its_sender(Box::new($fake), $is_pushed);
        }
    )*};
}

the_code_binds_its_sender! {
    bluebubbles: BlueBubbles::default(), false;
    sendblue: Sendblue::default(), false;
    slack_socket: Slack::default(), false;
    slack_webhook: Slack::default().with_webhook(), true;
    teams: Teams::default(), true;
    telegram_polling: Telegram::default(), false;
    telegram_webhook: Telegram::default().with_webhook(), true;
    whatsapp: WhatsApp::default(), true;
}

#[test]
fn a_guesser_runs_out_of_tries_and_many_void_the_code() {
    let (chat, bridge) = (Telegram::default(), bridge());
    let before = config(&bridge);
    let script = Script::pair(&bridge, &chat, &[]);
    let (code, from) = (script.code(), |sender: u32, text: &str| {
        let mut update = chat.message(text);
        update["message"]["from"]["id"] = (100 + sender).into();
        update
    });
    chat.deliver((0..5).map(|number| from(0, &other_than(&code, number))).chain([from(0, &code)]));
    script.expect("100 (“Owner”) has no tries left");
    chat.deliver((5..25).map(|number| from(number / 5, &other_than(&code, number))).chain([chat.message(&code)]));
    script.ends_with(1, "25 wrong codes came");
    assert_eq!((config(&bridge), chat.texts()), (before, vec![]));
}

#[test]
fn a_code_expires_and_pairing_again_keeps_the_old_owner_until_it_succeeds() {
    let (chat, bridge) = crate::bound("");
    let (before, again) =
        (config(&bridge), ["setup", "--transport=telegram", "--pair-again", "--accept-sender"].map(String::from));
    Script::run(&bridge, &again, &["--wait=1"]).ends_with(1, "The code has expired");
    assert_eq!(config(&bridge), before);

    let script = Script::run(&bridge, &again, &["--mode=full"]);
    Provider::deliver(&chat, &chat.event(Origin::Elsewhere, &script.code()));
    script.ends_with(0, "Full mode stays off");
    assert_eq!(config(&bridge), before.replace("\nchat_id = 5550100001", "\nchat_id = -1005550100"));
}

#[test]
fn the_webhook_is_registered_where_the_provider_has_a_call_for_it() {
    let public = ["--public-url=https://bridge.example.com/"];
    let bridge = bridge();
    let secret = |key: &str| {
        let line = keys(&bridge).into_iter().rfind(|line| line.starts_with(key)).unwrap();
        line.split('"').nth(1).unwrap().to_owned()
    };

    let telegram = Telegram::default();
    Script::run(&bridge, &flags_for(&bridge, &telegram, &[]), &public).ends_with(0, "The webhook is registered");
    let params = telegram.call("setWebhook", 1).params;
    assert_eq!(params["url"], "https://bridge.example.com/webhook/telegram");
    assert_eq!(params["secret_token"], secret("webhook_secret"));

    let server = BlueBubbles::default();
    for _ in 0..2 {
        Script::run(&bridge, &flags_for(&bridge, &server, &["webhook_secret"]), &public).ends_with(0, "is registered");
    }
    let [webhook] = &server.webhooks()[..] else { panic!("{:?}", server.webhooks()) };
    assert_eq!(
        webhook["url"],
        format!("https://bridge.example.com/webhook/bluebubbles?token={}", secret("webhook_secret"))
    );

    let whatsapp = WhatsApp::default();
    fs::write(bridge.home().join("state/lock"), "").unwrap();
    let script = Script::run(&bridge, &flags_for(&bridge, &whatsapp, &["verify_token"]), &public);
    bridge.await_listening();
    whatsapp.connect(Some(bridge.port()));
    script.ends_with(0, "The webhook is registered");
    assert_eq!(whatsapp.webhook().unwrap(), "https://bridge.example.com/webhook/whatsapp");
}

#[test]
fn without_a_terminal_each_missing_answer_names_its_flag() {
    let (chat, mut bridge) = (Telegram::default(), bridge());
    let before = config(&bridge);
    let error = |bridge: &Bridge, left_out: &[&str], more: &[&str]| {
        let flags = flags_for(bridge, &chat, left_out);
        bridge.cli_error(&[&flags.iter().map(String::as_str).collect::<Vec<_>>(), more].concat())
    };
    for (left_out, more, named) in [
        (&["bot_token"][..], &[][..], "--secret telegram.bot_token=FILE"),
        (&BINDING, &[], "--accept-sender, or --set for telegram.owner_id, telegram.chat_id"),
        (&[], &["--backend=app"], "Pass --task"),
        (&[], &["--folder=nowhere"], "is not a folder"),
        (&[], &["--public-url=http://example.com"], "must begin with https://"),
        (&[], &["--set=telegram.bot_token=hunter2"], "Pass --secret"),
        (&[], &["--secret=telegram.bot_token=hunter2"], "The file for telegram.bot_token is missing"),
        (&[], &["--set=bridge.prot=1"], "Did you mean port?"),
    ] {
        let error = error(&bridge, left_out, more);
        assert!(error.contains(named) && !error.contains("hunter2"), "{error}");
    }
    assert!(bridge.cli_error(&["setup"]).contains("Pass --yes"));
    assert!(error(bridge.set("codex.bin", "/nowhere/codex"), &[], &[]).contains("npm install -g @openai/codex"));
    assert_eq!(config(&bridge), before);
}

#[test]
fn answers_fill_neutral_authority_files_and_replace_no_others() {
    let bridge = bridge();
    for name in ["Зоя 橋", "another"] {
        fs::write(bridge.root().join("answers"), format!("\u{feff}{{\r\n \"Owner Name\": \" {name} \"\r\n}}\r\n"))
            .unwrap();
        bridge.cli_ok(&["setup", "--transport=none", "--answers=answers"]);
        assert!(fs::read_to_string(bridge.home().join("authority/USER.md")).unwrap().contains("Зоя 橋"));
    }
}
