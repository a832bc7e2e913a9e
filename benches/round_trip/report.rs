//! Timing side by side, and printing the result.

use std::time::{Duration, Instant};

use crate::{PAUSE, WARM_UP_ROUNDS, rounds};

pub fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// A Markdown table with each figure as a multiple of the first.
pub fn table<'a>(title: &str, unit: &str, rows: impl IntoIterator<Item = (&'a str, f64)>) {
    let rows: Vec<_> = rows.into_iter().collect();
    println!("\n{title}\n\n| | {unit} | ratio |\n|---|--:|--:|");
    for (name, value) in &rows {
        println!("| {name} | {value:.1} | {:.2} |", value / rows[0].1);
    }
}

/// Milliseconds, without the time that it takes to drop the result.
pub fn timed<T>(work: impl FnOnce() -> T) -> f64 {
    let began = Instant::now();
    let _result = work();
    milliseconds(began.elapsed())
}

type Timed<'a> = (&'a str, &'a mut dyn FnMut() -> f64);

/// The rows take turns, and the first is the yardstick.
pub fn compare<const ROWS: usize>(title: &str, usual_rounds: usize, rows: [Timed<'_>; ROWS]) {
    let mut rows = rows.map(|row| (row, Vec::new()));
    for _ in 0..WARM_UP_ROUNDS + rounds(usual_rounds) {
        for ((_, run), times) in &mut rows {
            std::thread::sleep(PAUSE);
            times.push(run());
        }
    }
    table(title, "ms", rows.map(|((name, _), mut times)| (name, median(times.split_off(WARM_UP_ROUNDS)))));
}
