//! Looking at, and signalling, processes that a test started.

use std::io::Write;
use std::process::{Command, Stdio};

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};

use crate::bridge::Ran;

fn ps(arguments: &[&str]) -> String {
    String::from_utf8(Command::new("ps").args(arguments).output().expect("`ps`: install procps").stdout).unwrap()
}

pub fn run_with_input(command: &mut Command, input: &str) -> Ran {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // It may refuse its arguments before it reads.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    child.wait_with_output().unwrap().into()
}

pub fn signal(pid: u32, signal: Signal) {
    assert!(try_signal(pid, signal), "process {pid} is gone");
}

/// False if the process is gone.
pub fn try_signal(pid: u32, signal: Signal) -> bool {
    kill_process(Pid::from_raw(pid.cast_signed()).unwrap(), signal).is_ok()
}

fn state(pid: u32) -> Option<char> {
    ps(&["-o", "stat=", "-p", &pid.to_string()]).trim().chars().next()
}

pub fn is_running(pid: u32) -> bool {
    state(pid).is_some_and(|state| state != 'Z')
}

pub fn is_frozen(pid: u32) -> bool {
    state(pid) == Some('T')
}

/// Every live process: its id, its parent's, and its command line.
fn live() -> Vec<(u32, u32, String)> {
    ps(&["-A", "-ww", "-o", "pid=,ppid=,stat=,args="])
        .lines()
        .filter_map(|line| {
            let mut words = line.split_whitespace();
            let (pid, parent) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
            (!words.next()?.starts_with('Z')).then(|| (pid, parent, words.collect::<Vec<_>>().join(" ")))
        })
        .collect()
}

/// The live processes whose command lines name a test's own scratch folder, whoever their parent is now.
pub fn naming(folder: &std::path::Path) -> Vec<(u32, String)> {
    let folder = folder.to_str().unwrap();
    live().into_iter().filter(|process| process.2.contains(folder)).map(|(pid, _, command)| (pid, command)).collect()
}

/// The live descendants of `pid` with their command lines, nearest first.
pub fn descendants(pid: u32) -> Vec<(u32, String)> {
    let processes = live();
    let mut found = vec![(pid, String::new())];
    let mut next = 0;
    while let Some(&(parent, _)) = found.get(next) {
        found.extend(
            processes.iter().filter(|process| process.1 == parent).map(|(pid, _, command)| (*pid, command.clone())),
        );
        next += 1;
    }
    found.split_off(1)
}

pub fn resident_mib(pid: u32) -> f64 {
    ps(&["-o", "rss=", "-p", &pid.to_string()]).trim().parse::<f64>().unwrap() / 1024.0
}

/// A number that Linux keeps about a process.
pub fn counter(pid: u32, file: &str, name: &str) -> u32 {
    let counters = std::fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap();
    let line = counters.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    line.split_whitespace().next().unwrap().parse().unwrap()
}
