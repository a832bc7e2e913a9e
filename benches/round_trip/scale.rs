//! The bridge with a long history, over many messages, at rest, and under a flood.

use std::thread::sleep;
use std::time::{Duration, Instant};

use testkit::bridge::Bridge;
use testkit::contract::{Proof, Provider};
use testkit::flood::{self, SlowBody};
use testkit::process::{counter, resident_mib};
use testkit::telegram::Telegram;
use testkit::usage::{cpu_time, open_files};
use testkit::{history, providers};

use crate::contenders::{scratch, script, time_to_answer, time_to_poll};
use crate::report::{median, milliseconds, table};
use crate::{Exchange, PAUSE, WARM_UP_ROUNDS, rounds};

const STORED_EVENTS: usize = 250_000;
/// The soak goes in batches, each on a fresh thread, since Codex slows as a thread grows.
const BATCH: usize = 100;
/// These mostly share a turn.
const BURST: usize = 14;
const SLOW_BODIES: usize = 100;

fn behind(chat: &dyn Provider) -> Bridge {
    let mut bridge = scratch();
    bridge.set("bridge.mode", "full").add_settings(&chat.settings());
    bridge
}

fn round_trip(chat: &Telegram, bridge: &Bridge, round: usize) -> f64 {
    let exchange = Exchange::short(round);
    script(bridge, &exchange);
    sleep(PAUSE);
    milliseconds(time_to_answer(chat, &exchange, |update| Provider::deliver(chat, &update)))
}

pub fn stored() {
    let mut homes = [0, STORED_EVENTS].map(|events| {
        let chat = Telegram::lenient();
        let mut bridge = behind(&chat);
        bridge.start();
        bridge.stop();
        if events > 0 {
            history::add_answered(&bridge, "telegram", events);
        }
        (bridge, chat, Vec::new(), Vec::new())
    });
    for _ in 0..rounds(15) {
        for (bridge, chat, starts, _) in &mut homes {
            sleep(PAUSE);
            starts.push(milliseconds(time_to_poll(chat, || bridge.spawn())));
            bridge.await_listening();
            bridge.stop();
        }
    }
    homes.iter_mut().for_each(|(bridge, ..)| bridge.start());
    for round in 0..WARM_UP_ROUNDS + rounds(40) {
        for (bridge, chat, _, trips) in &mut homes {
            trips.extend(Some(round_trip(chat, bridge, round)).filter(|_| round >= WARM_UP_ROUNDS));
        }
    }
    let names = ["An empty home", "250,000 stored messages and replies"];
    table(
        "Start to first poll (target: 1.2x)",
        "ms",
        names.into_iter().zip(homes.iter().map(|it| median(it.2.clone()))),
    );
    table("Warm round trip (target: 1.2x)", "ms", names.into_iter().zip(homes.iter().map(|it| median(it.3.clone()))));
}

fn with_every_transport() -> (Vec<Box<dyn Provider>>, Bridge) {
    let (chats, mut bridge) = (providers::all(false), scratch());
    chats.iter().for_each(|chat| bridge.add_settings(&chat.settings()));
    bridge.set("bridge.mode", "full").start();
    for chat in &chats {
        chat.connect(Some(bridge.port()));
        chat.exchange("hello", "echo: hello");
    }
    (chats, bridge)
}

pub fn soak() {
    let (chats, bridge) = with_every_transport();
    // Both of iMessage's transports wait a second for the rest of a message, and so get one a batch.
    let (slow, quick) = chats.split_at(2);
    let batches = rounds(100);
    println!(
        "\nA soak (target: flat)\n\n| Messages | RSS, MiB | Of it, not the binary's pages | Open files |\n|---|--:|--:|--:|"
    );
    for batch in 1..=batches {
        slow[batch % 2].exchange(&format!("slow {batch}"), &format!("slow {batch}"));
        quick[0].exchange("/thread new", "thread");
        for (burst, chat) in quick.iter().cycle().take((BATCH - 2) / BURST).enumerate() {
            (1..BURST).for_each(|number| chat.say(&format!("message {number}")));
            let last = format!("end of {batch} {burst} here");
            chat.exchange(&last, &last);
        }
        bridge.model.forget_requests();
        if batch.is_multiple_of(batches.div_ceil(10)) {
            sleep(Duration::from_secs(1));
            let (pid, messages) = (bridge.pid(), batch * BATCH);
            let heap = f64::from(counter(pid, "status", "RssAnon:")) / 1024.0;
            println!("| {messages} | {:.1} | {heap:.1} | {} |", resident_mib(pid), open_files(pid));
        }
    }
}

pub fn idle_cpu() {
    let chat = Telegram::lenient();
    let mut alone = behind(&chat);
    alone.start();
    chat.exchange("hello", "echo: hello");
    let (_chats, all) = with_every_transport();
    sleep(Duration::from_secs(10));
    let (before, began) = ([&alone, &all].map(|bridge| cpu_time(bridge.pid())), Instant::now());
    sleep(Duration::from_secs(rounds(120) as u64));
    println!("\nOwn idle CPU over {:.0?} (target: under 0.1%)\n\n| | % of a core |\n|---|--:|", began.elapsed());
    for (name, bridge, before) in [("Telegram", &alone, before[0]), ("Every transport", &all, before[1])] {
        println!("| {name} | {:.3} |", (cpu_time(bridge.pid()) - before).div_duration_f64(began.elapsed()) * 100.0);
    }
}

pub fn flood() {
    let chat = Telegram::lenient().with_webhook();
    let mut bridge = behind(&chat);
    bridge.start();
    chat.connect(Some(bridge.port()));
    let mut numbers = 0..;
    let mut trips =
        |count| median(numbers.by_ref().take(count).map(|round| round_trip(&chat, &bridge, round)).collect());
    trips(WARM_UP_ROUNDS);
    let quiet = trips(rounds(30));
    let slow: Vec<_> = (0..SLOW_BODIES).map(|_| SlowBody::begin(&bridge, "/webhook/telegram")).collect();
    let beside_slow = trips(rounds(30));
    drop(slow);
    let began = Instant::now();
    let (flooded, refused) = flood::during(&bridge, &[chat.push(b"", Proof::Wrong)], || trips(rounds(30)));
    let rate = format!("Beside {:.0} forged requests a second", refused as f64 / began.elapsed().as_secs_f64());
    let rows = [("Quiet", quiet), ("Beside 100 bodies that never end", beside_slow), (&rate, flooded)];
    table("The owner's round trip through a flooded webhook", "ms", rows);
}
