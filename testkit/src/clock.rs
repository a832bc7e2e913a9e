//! A clock that a test moves, for the bridge alone.

use std::cell::Cell;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::bridge::Bridge;
use crate::eventually;
use crate::fake::Push;

pub struct Clock {
    file: PathBuf,
    skipped: Cell<u64>,
}

impl Clock {
    /// From the next start, the date and every deadline follow this clock.
    pub fn of(bridge: &mut Bridge) -> Self {
        let asked = Command::new("faketime").args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]).output();
        let library = String::from_utf8(asked.expect("run `scripts/require faketime`").stdout).unwrap();
        let clock = Self { file: bridge.root().join("clock"), skipped: Cell::new(0) };
        clock.set("+0");
        bridge.set_variable("LD_PRELOAD", library.trim());
        bridge.set_variable("FAKETIME_TIMESTAMP_FILE", clock.file.to_str().unwrap());
        bridge.set_variable("FAKETIME_NO_CACHE", "1").set_variable("FAKETIME_DONT_FAKE_MONOTONIC", "0");
        clock
    }

    /// Only the date follows this one, as when a computer's clock is set.
    pub fn on_the_wall(bridge: &mut Bridge) -> Self {
        let clock = Self::of(bridge);
        bridge.set_variable("FAKETIME_DONT_FAKE_MONOTONIC", "1");
        clock
    }

    /// `offset` is from the true time, such as `-30m`, or `+0 x10` for a clock that runs fast.
    pub fn set(&self, offset: &str) {
        fs::write(self.file.with_extension("next"), offset).unwrap();
        fs::rename(self.file.with_extension("next"), &self.file).unwrap();
    }

    /// The running bridge finds that so much time has passed.
    pub fn skip(&self, bridge: &Bridge, seconds: u64) {
        self.skipped.update(|skipped| skipped + seconds);
        self.set(&format!("+{}", self.skipped.get()));
        // A sleeping thread sees the time only when it wakes, and the request that wakes it may look late.
        let knock = Push { path: "/health".to_owned(), headers: Vec::new() };
        eventually("the bridge to wake", || knock.send(bridge.port(), b"").filter(|status| *status != 408));
        bridge.get("/health/details");
    }

    /// Skips `seconds` at a time until `check` gives a value.
    #[track_caller]
    pub fn skip_until<T>(&self, bridge: &Bridge, seconds: u64, what: &str, mut check: impl FnMut() -> Option<T>) -> T {
        eventually(what, || {
            check().or_else(|| {
                self.skip(bridge, seconds);
                None
            })
        })
    }
}
