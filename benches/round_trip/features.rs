//! The features that a plain round trip leaves out, each beside one turn of bare Codex.

use std::time::{Duration, Instant};

use serde_json::json;
use testkit::bluebubbles::BlueBubbles;
use testkit::bridge::Bridge;
use testkit::model::Step;
use testkit::telegram::Telegram;

use crate::Exchange;
use crate::contenders::{Bare, Contender, scratch, script, time_to_answer};
use crate::report::{compare, milliseconds};
use crate::transports::Through;

const EVENT_SECRET: &str = "a-secret-for-events";
const BURST: usize = 50;
const JOINING_WINDOW: Duration = Duration::from_secs(1);

type Timer = Box<dyn FnMut() -> f64>;
type Size = fn(usize) -> Exchange;

/// Gives `time` a bridge of its own, and the number of each round.
fn on_telegram(mode: &str, time: impl Fn(&Telegram, &Bridge, usize) -> Duration + 'static) -> Timer {
    let (chat, mut bridge, mut round) = (Telegram::lenient(), scratch(), 0);
    bridge.add_settings(&chat.settings());
    bridge.set("bridge.mode", mode).set("notifications.secret", EVENT_SECRET).start();
    Box::new(move || {
        round += 1;
        milliseconds(time(&chat, &bridge, round))
    })
}

fn until_shown(chat: &Telegram, expected: &str, act: impl FnOnce()) -> Duration {
    let (earlier, began) = (chat.sent().len(), Instant::now());
    act();
    chat.expect_after(earlier, expected).at - began
}

fn release(size: Size) -> Timer {
    on_telegram("review", move |chat, bridge, round| {
        let exchange = size(round);
        script(bridge, &exchange);
        chat.say(&exchange.prompt);
        bridge.await_list("/pending", 1);
        until_shown(chat, &exchange.end, || assert_eq!(bridge.confirm("/pending/latest/send").0, 200))
    })
}

fn approval() -> Timer {
    on_telegram("full", |chat, bridge, _| {
        bridge.model.script([Step::escalate("true"), Step::say("It ran")]);
        let prompt = chat.exchange("Run it", "/deny");
        until_shown(chat, "It ran", || chat.press(&prompt, "Approve"))
    })
}

fn notification() -> Timer {
    on_telegram("full", |chat, bridge, round| {
        let decision = json!({ "decision": "send", "message": "The build failed", "reason": "by the rules" });
        bridge.model.script([Step::say(&decision.to_string())]);
        let event = json!({ "source": "ci", "event_id": round, "title": format!("Build {round} is red") }).to_string();
        let post = || bridge.request("/events", Some(event.as_bytes()), &[("x-bridge-secret", EVENT_SECRET)]).0;
        until_shown(chat, "The build failed", || assert_eq!(post(), 202))
    })
}

fn burst() -> Timer {
    on_telegram("full", |chat, _, round| {
        let texts: Vec<String> = (1..=BURST).map(|number| format!("Message {number} of round {round}.")).collect();
        let updates: Vec<_> = texts.iter().map(|text| chat.message(text)).collect();
        until_shown(chat, &texts[BURST - 1], || chat.deliver(updates))
    })
}

fn file(bytes: usize) -> Timer {
    on_telegram("full", move |chat, bridge, round| {
        let exchange = Exchange::short(round);
        script(bridge, &exchange);
        chat.store_file("report", &b"1,2,3,4\n".repeat(bytes / 8));
        time_to_answer(chat, &exchange, |mut update| {
            update["message"]["document"] = json!({ "file_id": "report", "file_name": "report.csv" });
            chat.deliver([update]);
        })
    })
}

fn round_trips(mut contender: impl Contender + 'static, size: Size, less: Duration) -> Timer {
    let mut round = 0;
    contender.start();
    Box::new(move || {
        round += 1;
        milliseconds(contender.round_trip(&size(round)) - less)
    })
}

pub fn section() {
    let imessage = |size| round_trips(Through::new("", BlueBubbles::default()), size, JOINING_WINDOW);
    compare(
        "Features, until the chat shows the result",
        12,
        [
            ("Bare Codex, one short turn", &mut round_trips(Bare::default(), Exchange::short, Duration::ZERO)),
            ("Releasing a short reply in review mode", &mut release(Exchange::short)),
            ("Releasing a long one", &mut release(Exchange::long)),
            ("A press on Approve, the command, and the answer", &mut approval()),
            ("An event, judged in a new thread", &mut notification()),
            ("50 messages at once", &mut burst()),
            ("A message with a 10 KB file", &mut file(10_000)),
            ("With a 15 MB file", &mut file(15_000_000)),
            ("BlueBubbles, short, less its 1 s joining window", &mut imessage(Exchange::short)),
            ("BlueBubbles, long, likewise", &mut imessage(Exchange::long)),
        ],
    );
}
