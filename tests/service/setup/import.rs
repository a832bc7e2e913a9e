//! `setup --from-env`.

use std::fs;

use serde_json::Value;
use testkit::bluebubbles::{self, BlueBubbles};
use testkit::bridge::{Bridge, Ran};
use testkit::contract::Provider;
use testkit::sendblue::Sendblue;
use testkit::slack::{self, Slack};
use testkit::telegram::{TOKEN, Telegram};
use testkit::terminal::Terminal;

use super::{code_in, config, keys};
use crate::bridge;
use crate::contract::Case;

const DEBUG_BRIDGE: &str = "# The old bridge
BRIDGE_TRUST_PROFILE=full
BRIDGE_AUTO_SEND=true
BLUEBUBBLES_ENABLED=true
BLUEBUBBLES_PASSWORD=007$HOME#пароль
BLUEBUBBLES_WEBHOOK_SECRET=00+a/b$c9d==
ALLOWED_CHAT_GUIDS=iMessage;-;+12025550123
ALLOWED_HANDLES=+12025550123
CODEX_PREFERRED_THREAD_ID=
CODEX_PREFERRED_THREAD_TITLE=橋 Bridge 01
CONTEXT_HELPERS_ENABLED=false
CONTEXT_HELPERS_MANIFEST=./helpers.local.json
OPENAI_API_KEY=sk-made-up-key
PENDING_REPLY_PATH=./pending.json
";

fn import(bridge: &Bridge, text: &str, flags: &[&str]) -> Ran {
    fs::write(bridge.root().join(".env"), text).unwrap();
    bridge.cli(&[&["setup", "--from-env", ".env"], flags].concat())
}

fn setting(chat: &dyn Provider, key: &str) -> String {
    let settings = chat.settings();
    settings.lines().find_map(|line| line.strip_prefix(&format!("{key} = "))).unwrap().trim_matches('\'').to_owned()
}

#[track_caller]
fn assert_answers(mut bridge: Bridge, chat: Box<dyn Provider>) {
    bridge.set("bridge.mode", "full");
    let mut case = Case { bridge, chat };
    case.start();
    case.assert_answered(&[]);
}

#[test]
fn values_survive_however_the_file_was_saved_and_nothing_is_widened() {
    let spaced = DEBUG_BRIDGE.lines().map(|line| format!("  {}  \r\n", line.replacen('=', " = ", 1)));
    let exported =
        DEBUG_BRIDGE.lines().skip(1).map(|line| format!("export {}\" # note\n", line.replacen('=', "=\"", 1)));
    for text in [DEBUG_BRIDGE.to_owned(), format!("\u{feff}{}", spaced.collect::<String>()), exported.collect()] {
        let bridge = bridge();
        let Ran { code, stdout, stderr } = import(&bridge, &text, &["--json"]);
        assert_eq!(code, Some(0), "{stdout}{stderr}");
        let expected = [
            "port = 3099",
            r#"mode = "review""#,
            r#"backend = "app""#,
            r#"bin = "codex""#,
            r#"task_title = "橋 Bridge 01""#,
            r#"password = "007$HOME#пароль""#,
            r#"webhook_secret = "00+a/b$c9d==""#,
            r#"chat_guid = "iMessage;-;+12025550123""#,
            r#"owner_handle = "+12025550123""#,
        ];
        assert_eq!(keys(&bridge), expected);
        let report: Value = serde_json::from_str(&stdout).unwrap();
        let left: Vec<&Value> = report["left"].as_array().unwrap().iter().map(|left| &left["name"]).collect();
        assert_eq!(
            left,
            [
                "CONTEXT_HELPERS_MANIFEST",
                "OPENAI_API_KEY",
                "BRIDGE_TRUST_PROFILE",
                "BRIDGE_AUTO_SEND",
                "PENDING_REPLY_PATH"
            ]
        );
        assert!(!stdout.contains("007") && !stdout.contains("2025550123"), "{stdout}");

        let once = config(&bridge);
        assert!(import(&bridge, &text.replace("0123", "0199"), &[]).stdout.contains("config.toml has"));
        assert_eq!(config(&bridge), once);
    }
}

#[test]
fn the_debug_bridge_brings_its_authority_files() {
    let (chat, bridge) = (BlueBubbles::default(), bridge());
    fs::write(bridge.root().join("answers"), r#"{"owner_name": "Zoë"}"#).unwrap();
    bridge.cli_ok(&["authority", "init", "--answers=answers", "--output=.bridge-authority"]);
    let text = format!(
        "BRIDGE_AUTHORITY_DIR=./.bridge-authority\nBLUEBUBBLES_BASE_URL={}/\nBLUEBUBBLES_PASSWORD={}\n\
         BLUEBUBBLES_WEBHOOK_SECRET={}\nALLOWED_CHAT_GUIDS={}\nALLOWED_HANDLES={}\n",
        chat.host().url(),
        bluebubbles::PASSWORD,
        bluebubbles::WEBHOOK_SECRET,
        bluebubbles::CHAT,
        bluebubbles::OWNER,
    );
    assert_eq!(import(&bridge, &text, &["--yes"]).code, Some(0));
    assert!(fs::read_to_string(bridge.home().join("authority/USER.md")).unwrap().contains("Zoë"));
    assert_answers(bridge, Box::new(chat));
}

#[test]
fn the_imessage_bridge_is_answered_after_its_import() {
    let (chat, bridge) = (Sendblue::default(), bridge());
    fs::create_dir(bridge.root().join("work")).unwrap();
    let text = format!(
        "SENDBLUE_API_KEY={}\nSENDBLUE_API_SECRET={}\nSENDBLUE_API_BASE={}/api\nSENDBLUE_PHONE_NUMBER=+1 (202) 555-0100\n\
         TRUSTED_PHONE_NUMBER=12025550123\nPOLL_INTERVAL_MS=250\nCODEX_CWD=./work\nENABLE_NOTIFICATION_WEBHOOK=0\n\
         NOTIFICATION_WEBHOOK_SECRET=short\n",
        setting(&chat, "api_key"),
        setting(&chat, "api_secret"),
        chat.host().url(),
    );
    assert_eq!(import(&bridge, &text, &[]).code, Some(0));
    assert!(keys(&bridge).contains(&format!("cwd = {:?}", bridge.root().join("work"))));
    assert_answers(bridge, Box::new(chat));
}

#[test]
fn several_slack_channels_are_a_question_and_the_workspace_is_looked_up() {
    let (chat, bridge) = (Slack::default(), bridge());
    let before = config(&bridge);
    let text = format!(
        "SLACK_BOT_TOKEN={}\nSLACK_APP_TOKEN={}\nBRIDGE_ALLOWED_USER_ID={}\nBRIDGE_ALLOWED_CHANNEL_IDS=C0OTHER0001, {}\n\
         BRIDGE_APPROVAL_POLICY=never\n",
        slack::BOT_TOKEN,
        slack::APP_TOKEN,
        slack::OWNER,
        slack::CHANNEL,
    );
    let address = format!("--set=slack.api_base={}", setting(&chat, "api_base"));
    assert!(import(&bridge, &text, &[&address]).stderr.contains("--set slack.channel_id=VALUE"));
    assert_eq!(config(&bridge), before);

    let terminal =
        Terminal::cli(&bridge, &["setup", "--from-env", bridge.root().join(".env").to_str().unwrap(), &address]);
    terminal.expect("C0OTHER0001");
    terminal.press("Down");
    terminal.press("Enter");
    terminal.expect("exit 0");
    terminal.expect("an import turns no approvals off");
    assert!(!keys(&bridge).concat().contains("never"));
    assert_answers(bridge, Box::new(chat));
}

#[test]
fn a_bad_value_is_named_by_its_variable_and_leaves_the_settings_valid() {
    let bridge = bridge();
    for (text, named) in [
        (DEBUG_BRIDGE.replace("HANDLES=+1", "HANDLES="), "Correct ALLOWED_HANDLES"),
        (format!("{DEBUG_BRIDGE}BLUEBUBBLES_PASSWORD=hunter2-too"), "BLUEBUBBLES_PASSWORD 2 values"),
        ("NOTIFICATION_WEBHOOK_SECRET=hunter2".to_owned(), "Correct NOTIFICATION_WEBHOOK_SECRET"),
        ("DATABASE_URL=hunter2".to_owned(), "no variable that the bridge knows"),
    ] {
        let Ran { code, stdout, stderr } = import(&bridge, &text, &[]);
        let said = stdout + &stderr;
        assert!(code == Some(1) && said.contains(named) && !said.contains("hunter2"), "{said}");
        assert!(!keys(&bridge).concat().contains("password"));
        bridge.cli_ok(&["setup", "--yes"]);
    }
}

#[test]
fn a_chat_without_an_owner_is_paired_or_stays_off() {
    let (chat, bridge) = (Telegram::default(), bridge());
    let (text, address) =
        (format!("TELEGRAM_BOT_TOKEN={TOKEN}\nCODEX_MODEL=007\n"), format!("--set=telegram.api_base={}", chat.url()));
    let Ran { code, stdout, .. } = import(&bridge, &text, &[&address]);
    assert!(code == Some(1) && stdout.contains("Telegram stays off") && stdout.contains("--accept-sender"), "{stdout}");
    assert_eq!(keys(&bridge).last().unwrap(), r#"model = "007""#);

    let terminal =
        Terminal::cli(&bridge, &["setup", "--from-env", bridge.root().join(".env").to_str().unwrap(), &address]);
    chat.say(&testkit::eventually("the code", || code_in(&terminal.screen())));
    terminal.expect("Is that you?");
    terminal.press("y");
    terminal.expect("exit 0");
    assert_answers(bridge, Box::new(chat));
}
