//! The desktop backend behind BlueBubbles, on the stand-in app: what the bridge adds on each side of a turn.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::Instant;

use jiff::{Timestamp, ToSpan};
use serde_json::Value;
use testkit::app::App;
use testkit::bluebubbles::BlueBubbles;

use crate::contenders::{scratch, script};
use crate::report::{median, milliseconds, table};
use crate::{Exchange, PAUSE, rounds};

const WARM_UP_ROUNDS: usize = 2;
const LARGE_ROLLOUT_BYTES: usize = 500_000_000;
const OTHER_ROLLOUTS: i32 = 10_000;
const CAPTURE: &str = include_str!("../../testkit/captures/rollouts/legacy.jsonl");

pub fn section() {
    let rows = [
        ("A new task", measure("paginated", |_| {})),
        // Codex logs no new turn in time once a paginated rollout has been padded.
        ("A 500 MB rollout, in the legacy dialect", measure("legacy", pad)),
        ("10,000 other rollouts", measure("paginated", add_others)),
    ];
    let title = "Desktop: BlueBubbles webhook to submit, with the 1 s joining window (target: 1,400 ms)";
    table(title, "ms", rows.map(|(name, [to_submit, _])| (name, to_submit)));
    table("Desktop: logged result to send (target: 50 ms)", "ms", rows.map(|(name, [_, to_send])| (name, to_send)));
}

/// The medians of both times. `prepare` gets the task's rollout before the bridge starts.
fn measure(dialect: &str, prepare: fn(&Path)) -> [f64; 2] {
    let (chat, mut bridge) = (BlueBubbles::default(), scratch());
    bridge.set("bridge.mode", "full").add_settings(&chat.settings());
    let app = App::with_history_mode(&mut bridge, dialect);
    let rollout = app.rollout();
    prepare(&rollout);
    bridge.start();
    chat.connect(&bridge);

    let mut times = [Vec::new(), Vec::new()];
    for round in 1..=WARM_UP_ROUNDS + rounds(20) {
        // Uneven, so that the turns do not fall in step with the bridge's reading of the rollout.
        std::thread::sleep(PAUSE + PAUSE * round as u32 / 13);
        let (earlier, logged_so_far) = (chat.sent().len(), rollout.metadata().unwrap().len());
        let exchange = Exchange::short(round);
        script(&bridge, &exchange);
        let began = Instant::now();
        chat.say(&exchange.prompt);
        let submitted = app.submit(round);
        let sent = chat.expect_after(earlier, &exchange.end).at;
        let to_send = (Timestamp::now() - sent.elapsed()).duration_since(result_logged_at(&rollout, logged_so_far));
        times[0].push(milliseconds(submitted - began));
        times[1].push(to_send.as_secs_f64() * 1000.0);
    }
    times.map(|mut times| median(times.split_off(WARM_UP_ROUNDS)))
}

/// By Codex's own stamp on the line that ends the turn, which it takes before writing.
fn result_logged_at(rollout: &Path, after: u64) -> Timestamp {
    let mut file = File::open(rollout).unwrap();
    file.seek(SeekFrom::Start(after)).unwrap();
    let mut lines = BufReader::new(file).lines().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let end = lines.find(|line| line["payload"]["type"] == "task_complete").expect("the turn's end in the rollout");
    end["timestamp"].as_str().unwrap().parse().unwrap()
}

/// With a captured thread's turns, again and again.
fn pad(rollout: &Path) {
    let (_, turns) = CAPTURE.split_once('\n').unwrap();
    let mut file = File::options().append(true).open(rollout).unwrap();
    (0..LARGE_ROLLOUT_BYTES.div_ceil(turns.len())).for_each(|_| file.write_all(turns.as_bytes()).unwrap());
    file.sync_all().unwrap();
}

/// A hundred a day, up to today.
fn add_others(rollout: &Path) {
    let sessions = rollout.ancestors().nth(4).unwrap();
    let today = Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::UTC).date();
    for number in 0..OTHER_ROLLOUTS {
        let day = today - (number / 100).days();
        let folder = sessions.join(day.strftime("%Y/%m/%d").to_string());
        fs::create_dir_all(&folder).unwrap();
        let name = format!("rollout-{day}T00-00-00-00000000-0000-7000-8000-{number:012}.jsonl");
        fs::write(folder.join(name), CAPTURE.split_inclusive('\n').next().unwrap()).unwrap();
    }
}
