//! A command's answer, and a message that has to start a parked Codex.

use testkit::telegram::Telegram;
use testkit::{eventually, process};

use crate::contenders::{Bare, Contender, scratch, script, time_to_answer};
use crate::report::{compare, milliseconds};
use crate::{Exchange, STARTS};

pub fn section() {
    let (chat, mut bridge, mut bare) = (Telegram::lenient(), scratch(), Bare::default());
    bridge.add_settings(&chat.settings());
    bridge.set("bridge.mode", "full").set("codex.park_after", "1s").start();
    bare.start();
    let exchange = Exchange::short(0);
    let status = Exchange { prompt: "/status".into(), answer: String::new(), end: "Session".into() };
    let say = |exchange| milliseconds(time_to_answer(&chat, exchange, |update| chat.deliver([update])));
    compare(
        "A command (target: 0.25)",
        40,
        [
            ("Bare Codex, one turn", &mut || milliseconds(bare.round_trip(&exchange))),
            ("Bridge: `/status` over Telegram", &mut || say(&status)),
        ],
    );
    bare.stop();
    bare.start();
    bare.round_trip(&exchange);
    compare(
        "A message to a parked Codex (target: 1.25)",
        STARTS,
        [
            ("Bare Codex: start, resume and one turn", &mut || {
                milliseconds(bare.resume() + bare.round_trip(&exchange))
            }),
            ("Bridge: Telegram", &mut || {
                eventually("Codex to be parked", || process::descendants(bridge.pid()).is_empty().then_some(()));
                script(&bridge, &exchange);
                say(&exchange)
            }),
        ],
    );
}
