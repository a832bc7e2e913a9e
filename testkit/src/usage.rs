//! What a process that a test started uses, and may use. Only Linux shows and changes this from outside.

use std::fs;
use std::time::Duration;

pub use rustix::process::Resource;
use rustix::process::{Pid, Rlimit, getrlimit, prlimit};

/// Linux always reports CPU time in these.
const TICK: Duration = Duration::from_millis(10);

/// Moves only the soft limit, which needs no privilege. `None` lifts it.
pub fn cap(pid: u32, resource: Resource, limit: Option<u64>) {
    let maximum = getrlimit(resource).maximum;
    prlimit(Pid::from_raw(pid.cast_signed()), resource, Rlimit { current: limit.or(maximum), maximum }).unwrap();
}

/// Every write by this one process fails meanwhile, as on a full disk.
pub fn with_full_disk<T>(pid: u32, meanwhile: impl FnOnce() -> T) -> T {
    cap(pid, Resource::Fsize, Some(0));
    let outcome = meanwhile();
    cap(pid, Resource::Fsize, None);
    outcome
}

pub fn open_files(pid: u32) -> usize {
    fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()
}

/// Without that of its children.
pub fn cpu_time(pid: u32) -> Duration {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let user_and_system = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
    TICK * user_and_system.map(|ticks| ticks.parse::<u32>().unwrap()).sum()
}

/// Its command line and its environment. Empty once it has ended.
pub fn launch_details(pid: u32) -> String {
    let read = |name| fs::read(format!("/proc/{pid}/{name}")).unwrap_or_default();
    String::from_utf8_lossy(&[read("cmdline"), read("environ")].concat()).into_owned()
}
