//! The crash campaign of `docs/testing.md`. As a test it is short; `scripts/campaign` sets its size.

mod checker;
mod evidence;
mod ledger;
mod news;
mod operator;
mod owner;
mod planted;
mod record;
mod requests;
mod round;
mod script;
mod strikes;
mod summary;

use std::num::NonZero;
use std::str::FromStr;
use std::sync::Mutex;
use std::time::Instant;

use summary::Summary;

/// Each round has a fresh home, since a turn costs more as its thread grows.
const KILLS_PER_ROUND: usize = 25;

fn setting<T: FromStr>(name: &str, default: &str) -> T {
    let value = std::env::var(name).unwrap_or_else(|_| default.to_owned());
    value.parse().unwrap_or_else(|_| panic!("{name} cannot be {value:?}"))
}

#[test]
fn every_promise_holds_through_kills() {
    let seed: u64 = setting("CAMPAIGN_SEED", "1");
    let kills = setting::<NonZero<usize>>("CAMPAIGN_KILLS", "16").get();
    let jobs: NonZero<usize> = setting("CAMPAIGN_JOBS", "2");
    // Two at least, for both modes, and so that Telegram and Slack are heard both with and without a webhook.
    let rounds = kills.div_ceil(KILLS_PER_ROUND).max(2);
    let mut seeds = fastrand::Rng::with_seed(seed);
    let plans = Mutex::new((0..rounds).map(|number| round::Plan {
        name: format!("seed-{seed}-round-{number}"),
        seed: seeds.u64(..),
        kills: (kills + number) / rounds,
        has_webhooks: number % 2 == 1,
        is_reviewed: matches!(number % 4, 1 | 2),
        is_at_the_desk: number % 5 == 3,
        may_freeze_long: kills > KILLS_PER_ROUND,
    }));
    let next_plan = || plans.lock().unwrap().next();
    let (began, total) = (Instant::now(), Mutex::new(Summary::default()));
    std::thread::scope(|scope| {
        for _ in 0..jobs.get() {
            scope.spawn(|| {
                while let Some(plan) = next_plan() {
                    let summary = round::play(plan);
                    total.lock().unwrap().absorb(summary);
                }
            });
        }
    });
    let total = total.into_inner().unwrap();
    println!("\nSeed {seed}: {kills} kills in {rounds} rounds, {} s\n{total}", began.elapsed().as_secs());
    assert_eq!(total.sum_of(summary::VIOLATIONS), 0, "the evidence is in target/campaign");
    assert_eq!(total.sum_of(summary::KILLS), kills);
}
