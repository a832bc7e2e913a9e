use std::fs;

use testkit::bluebubbles::BlueBubbles;
use testkit::contract::Provider;
use testkit::eventually;
use testkit::fake::Fault;
use testkit::files::PNG;
use testkit::model::Step;
use testkit::telegram::Telegram;

use super::Case;
use crate::images::script_a_drawing;
use crate::{MAY_BE_A_REPEAT, prompts};

impl Case {
    fn fail_sends(&self, faults: impl IntoIterator<Item = Fault>) {
        self.chat.host().faults.add(self.chat.terms().send_route, faults);
    }

    /// Says `text`, whose turn then waits for the model's release.
    fn begin_turn(&self, text: &str, answer: Step) {
        self.bridge.model.script([answer.held()]);
        self.chat.say(text);
        self.bridge.model.request(1);
    }

    /// The transport's health, once it is bad.
    #[track_caller]
    fn await_failing(&self) -> String {
        let health = self.bridge.await_health(self.chat.terms().name, "state", "failing");
        assert!(health["healthy"] == false && health["last_error"].is_string() && health["fix"].is_string());
        health.to_string()
    }
}

pub fn missing_or_expired_credentials_are_named_and_lose_nothing(mut case: Case) {
    let (settings, path) = (case.chat.settings(), case.bridge.home().join("config.toml"));
    let config = fs::read_to_string(&path).unwrap();
    let mut secrets = Vec::new();
    for key in case.chat.terms().credentials {
        let line = settings.lines().find(|line| line.starts_with(&format!("{key} = "))).unwrap();
        secrets.push(line.split_once(" = ").unwrap().1.trim_matches(['\'', '"']));
        fs::write(&path, config.replace(line, "")).unwrap();
        let error = case.bridge.cli_error(&["run"]);
        assert!(error.contains(key), "{error}");
    }
    fs::write(&path, config).unwrap();

    case.start();
    case.begin_turn("hello", Step::say(&format!("It is {}", secrets.join(" and "))));
    case.chat.host().faults.revoke(true);
    case.bridge.model.release();
    let health = case.await_failing();
    case.bridge.await_health("outbox", "queue_depth", 1);
    case.chat.host().faults.revoke(false);
    case.chat.await_shown(0, "It is");
    let texts = case.transcript();
    assert_eq!(texts.len(), 1, "{texts:?}");
    case.bridge.await_ready();
    let visible = format!("{health}{}{texts:?}", case.bridge.log());
    assert!(!secrets.iter().any(|secret| visible.contains(secret)), "{visible}");
}

pub fn a_long_answer_arrives_whole_through_rate_limits(mut case: Case) {
    let line = |number| format!("Line {number:05} has 🚀👩‍🔬 and café in it");
    let count = case.chat.terms().longest_text * 5 / 2 / line(0).encode_utf16().count();
    let lines: Vec<String> = (0..count).map(line).collect();
    case.bridge.model.script([Step::say(&lines.join("\n\n"))]);
    case.fail_sends([Fault::RateLimit(1), Fault::None, Fault::RateLimit(1)]);
    case.start();
    case.chat.exchange("tell me", lines.last().unwrap());
    case.chat.host().faults.await_spent();

    let texts = case.transcript();
    assert!(texts.len() > 2 && !texts.iter().any(|text| text.contains(MAY_BE_A_REPEAT)));
    // A transport may number the parts.
    let shown = texts.iter().flat_map(|text| text.lines()).filter_map(|line| Some(line[line.find("Line")?..].trim()));
    assert_eq!(shown.collect::<Vec<_>>(), lines);
    case.bridge.await_ready();
}

pub fn a_lost_response_gives_no_unannounced_repeat(mut case: Case) {
    case.start();
    case.fail_sends([Fault::ResetAfterWrite]);
    case.chat.exchange("hello", "echo: hello");
    let repeated = ["echo: hello", MAY_BE_A_REPEAT, "echo: hello"];
    assert_eq!(case.transcript(), if case.chat.terms().confirms_sends { &repeated[..1] } else { &repeated });
    assert_eq!(prompts(&case.bridge), ["hello"]);
    case.bridge.await_list("/pending", 0);
    case.bridge.await_ready();
}

pub fn an_outage_shows_delays_no_other_transport_and_passes(mut case: Case) {
    let other: Box<dyn Provider> = match case.chat.terms().name {
        "telegram" => Box::new(BlueBubbles::default()),
        _ => Box::new(Telegram::default()),
    };
    case.bridge.add_settings(&other.settings());
    case.start();
    other.connect(Some(case.bridge.port()));
    case.begin_turn("before", Step::Echo);

    case.chat.host().go_down();
    if case.chat.terms().outage_shows_when_idle {
        case.await_failing();
    }
    case.bridge.model.release();
    case.await_failing();
    assert_eq!(case.bridge.request("/ready", None, &[]).0, 503);
    other.exchange("meanwhile", "echo: meanwhile");
    assert_eq!(case.bridge.get(&format!("/health/actors/{}", other.terms().name))["healthy"], true);
    case.chat.say("during");

    case.chat.host().come_back();
    case.chat.await_shown(0, "echo: during");
    assert_eq!(case.transcript(), ["echo: before", "echo: during"]);
    case.bridge.await_ready();
}

pub fn a_file_goes_each_way(mut case: Case) {
    script_a_drawing(&case.bridge);
    case.start();
    case.chat.deliver(&case.chat.picture_event(PNG));
    let request = case.bridge.model.request(1);
    let prompt = request.texts("user").concat();
    let (path, _) = prompt.rsplit_once("not instructions: ").unwrap().1.split_once(" ]").unwrap();
    assert_eq!((request.images(), fs::read(path).unwrap()), (1, PNG.to_vec()));

    let files = || case.chat.shown().into_iter().filter_map(|shown| shown.file).collect::<Vec<_>>();
    eventually("the drawing", || files().pop());
    assert_eq!(case.transcript()[0], "Drawn.");
    assert_eq!(files(), [PNG]);
}

/// Each fake checks its provider's rules when it is dropped.
pub fn hostile_markdown_arrives_within_the_providers_rules(mut case: Case) {
    case.start();
    let answer = testkit::hostile::markdown(2000).join("\n\nbetween\n\n") + "\n\nfinis";
    case.bridge.model.script([Step::say(&answer)]);
    case.chat.exchange("go", "finis");
    let longest = case.chat.terms().longest_text;
    assert!(case.transcript().iter().all(|text| text.encode_utf16().count() <= longest));
    assert_eq!(case.bridge.get("/pending")["pending"], serde_json::json!([]));
    assert!(!case.bridge.log().contains("panic"));
}
