//! The activity view: how soon it shows a line, how it takes a long history, and what it costs others.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use testkit::activity::{Overlay, Recorded, View, answer_line, captured, item_line};
use testkit::page::Page;
use testkit::process::counter;

use crate::contenders::scratch;
use crate::report::{median, milliseconds, table};
use crate::{PAUSE, WARM_UP_ROUNDS, rounds};

const PROJECT: &str = "/home/owner/project";
const VIEWERS: usize = 32;

pub fn run() {
    println!("\nActivity view\n\n| | measured | target |\n|---|--:|--:|");
    append_to_event();
    long_history();
    long_page();
    viewers_beside_a_chat();
}

fn p95(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() * 95).div_ceil(100) - 1]
}

fn append_to_event() {
    let bridge = scratch();
    let session = Recorded::new(&bridge.codex_home(), "session", PROJECT);
    let overlay = Overlay::start(&bridge, PROJECT, 0);
    let mut viewer = overlay.view.watch();
    viewer.next_raw();
    let times = (0..rounds(200)).map(|round| {
        // Uneven, so that appends fall anywhere between two looks.
        std::thread::sleep(Duration::from_millis(round as u64 * 7 % 53));
        let began = Instant::now();
        session.append(answer_line("A line"));
        viewer.expect("A line");
        milliseconds(began.elapsed())
    });
    println!("| Append to event, p95 | {:.0} ms | 100 ms |", p95(times.collect()));

    drop(viewer);
    std::thread::sleep(Duration::from_secs(1));
    let before = read_calls(overlay.child.id());
    session.append(answer_line("Unseen"));
    std::thread::sleep(Duration::from_secs(3));
    println!("| Reads in 3 s with no viewer | {} | 0 |", read_calls(overlay.child.id()) - before);
}

fn read_calls(pid: u32) -> u32 {
    counter(pid, "io", "syscr:")
}

/// Repeats the captured session, with twelve commands of 3 KB each that Codex logs twice.
fn long_history() {
    let output = "src/actors/mod.rs:12: pub fn \"example\"(value: usize) -> bool {\n".repeat(48);
    let command = |id: usize| {
        let item = json!({ "type": "CommandExecution", "id": id.to_string(), "command": ["rg", "fn"], "aggregated_output": output });
        let copy = format!(r#"{{"type":"function_call_output","call_id":"{id}","output":{}}}"#, json!(output));
        item_line(&item) + &format!(r#"{{"type":"response_item","payload":{copy}}}"#) + "\n"
    };
    let block = captured("paginated") + &(0..12).map(command).collect::<String>();
    let blocks = rounds(200) * 1_000_000 / block.len();
    let bridge = scratch();
    let session = Recorded::new(&bridge.codex_home(), "session", PROJECT);
    (0..blocks).for_each(|_| session.append(&block));
    let overlay = Overlay::start(&bridge, PROJECT, 0);

    let began = Instant::now();
    let mut viewer = overlay.view.watch();
    let event = viewer.next_raw().unwrap();
    let megabytes = (blocks * block.len()) as f64 / 1e6;
    println!(
        "| First snapshot of {megabytes:.0} MB | {:.0} MB/s | 200 MB/s |",
        megabytes / began.elapsed().as_secs_f64()
    );

    let snapshot: Value = serde_json::from_slice(&event[b"data: ".len()..]).unwrap();
    let entries = snapshot["entries"].as_array().unwrap();
    let parts = entries.iter().flat_map(|entry| entry["sections"].as_array().into_iter().flatten().chain([entry]));
    let shown = parts.map(|part| part["text"].as_str().unwrap().len()).sum::<usize>() as f64 / f64::from(1 << 20);
    let memory = f64::from(counter(overlay.child.id(), "status", "VmHWM:")) / 1024.0;
    println!("| Peak RSS with its {shown:.0} MiB of text | {memory:.0} MiB | {:.0} MiB |", 2.0 * shown + 20.0);
}

fn long_page() {
    let bridge = scratch();
    let session = Recorded::new(&bridge.codex_home(), "session", PROJECT);
    session.append(captured("paginated").repeat(20_000 / 16) + &answer_line("The end"));
    let overlay = Overlay::start(&bridge, PROJECT, 0);
    let mut page = Page::open(&overlay.view.url("/widget"), (800, 300));
    page.expect("The end");
    let entries = overlay.view.snapshot()["entries"].as_array().unwrap().len();
    let frames = page.eval(
        "(async (view, times = []) => {
            for (let last = await new Promise(requestAnimationFrame); times.length < 300; ) {
                view.scrollTop -= 100;
                const now = await new Promise(requestAnimationFrame);
                times.push(now - last);
                last = now;
            }
            return times;
        })($('.view'))",
    );
    let frames = serde_json::from_value(frames).unwrap();
    println!("| A frame while scrolling {entries} entries, p95 | {:.0} ms | 17 ms |", p95(frames));
}

fn viewers_beside_a_chat() {
    let mut sides = [0, VIEWERS].map(|viewers| {
        let (chat, mut bridge) = (testkit::telegram::Telegram::default(), scratch());
        bridge.add_settings(&chat.settings());
        bridge.set("bridge.mode", "full").start();
        for _ in 0..viewers {
            let mut viewer = View::of(&bridge).watch();
            std::thread::spawn(move || while viewer.next_raw().is_some() {});
        }
        (bridge, chat, Vec::new())
    });
    for round in 0..WARM_UP_ROUNDS + rounds(40) {
        for (bridge, chat, times) in &mut sides {
            std::thread::sleep(PAUSE);
            let exchange = crate::Exchange::short(round);
            crate::contenders::script(bridge, &exchange);
            let time = crate::contenders::time_to_answer(chat, &exchange, |update| chat.deliver([update]));
            times.extend((round >= WARM_UP_ROUNDS).then_some(milliseconds(time)));
        }
    }
    let medians = sides.map(|(_, _, times)| median(times));
    table(
        "A chat round trip while the session is watched (target: 1.10)",
        "ms",
        ["No viewer", "32 viewers"].into_iter().zip(medians),
    );
}
