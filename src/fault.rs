//! Named places at which a test makes the process die or stand still, or an actor panic.
//!
//! Only debug builds read `CODEX_BRIDGE_FAULT`: `<point>=kill`, `<point>=freeze` (once, until SIGCONT),
//! `<point>=panic` (once) or `<point>=panic-always`. In a release build a point is an empty function.

use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::{Signal, getpid, kill_process};

pub fn point(name: &str) {
    static STRUCK: AtomicBool = AtomicBool::new(false);

    if !cfg!(debug_assertions) {
        return;
    }
    let fault = std::env::var("CODEX_BRIDGE_FAULT").unwrap_or_default();
    match fault.strip_prefix(name) {
        Some("=kill") => kill_process(getpid(), Signal::KILL).expect("a process may signal itself"),
        Some("=freeze") if !STRUCK.swap(true, Ordering::Relaxed) => {
            kill_process(getpid(), Signal::STOP).expect("a process may signal itself");
        }
        Some("=panic") if !STRUCK.swap(true, Ordering::Relaxed) => panic!("fault at {name}"),
        Some("=panic-always") => panic!("fault at {name}"),
        _ => {}
    }
}
