//! `codex-bridge mcp` beside Codex's own start and `codex exec`.

use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::json;
use testkit::bridge::Bridge;
use testkit::codex::{self, BareCodex};
use testkit::mcp::McpClient;
use testkit::process::{descendants, resident_mib};

use crate::contenders::scratch;
use crate::report::{median, table};
use crate::{PAUSE, STARTS, WARM_UP_ROUNDS, rounds};

pub fn section() {
    let (bare, ours) = (scratch(), scratch());
    compare(
        "MCP: start",
        STARTS,
        ("codex app-server, to its greeting", &mut || timed(|| BareCodex::start(&bare.codex_home()))),
        ("codex-bridge mcp, to tools/list", &mut || {
            timed(|| {
                let mut client = McpClient::bare(&ours);
                assert_eq!(client.tools().len(), 4);
                client
            })
        }),
    );
    let mut client = McpClient::bare(&ours);
    compare(
        "MCP: one question",
        40,
        ("codex exec", &mut || timed(|| exec(&bare))),
        ("codex_ask, warm", &mut || timed(|| ask(&ours, &mut client))),
    );

    let batch = rounds(100);
    let mut memory = Vec::new();
    for done in 1..=5 {
        (0..batch).for_each(|_| ask(&ours, &mut client));
        std::thread::sleep(10 * PAUSE);
        memory.push((format!("after {} calls", done * batch), resident_mib(descendants(client.pid())[0].0)));
    }
    table("MCP: Codex's RSS", "MiB", memory.iter().map(|(name, mib)| (name.as_str(), *mib)));
    table("MCP: own RSS afterwards", "MiB", [("codex-bridge mcp", resident_mib(client.pid()))]);
}

/// Milliseconds, without the time that it takes to drop the result.
fn timed<T>(work: impl FnOnce() -> T) -> f64 {
    let began = Instant::now();
    let _result = work();
    began.elapsed().as_secs_f64() * 1000.0
}

type Timed<'a> = (&'a str, &'a mut dyn FnMut() -> f64);

fn compare<'a>(title: &str, usual_rounds: usize, theirs: Timed<'a>, ours: Timed<'a>) {
    let mut rows = [(theirs, Vec::new()), (ours, Vec::new())];
    for _ in 0..WARM_UP_ROUNDS + rounds(usual_rounds) {
        for ((_, run), times) in &mut rows {
            std::thread::sleep(PAUSE);
            times.push(run());
        }
    }
    table(title, "ms", rows.map(|((name, _), mut times)| (name, median(times.split_off(WARM_UP_ROUNDS)))));
}

fn ask(scratch: &Bridge, client: &mut McpClient) {
    scratch.model.forget_requests();
    assert_eq!(client.ok("codex_ask", &json!({ "prompt": "hi" }))["answer"], "echo: hi");
}

fn exec(scratch: &Bridge) {
    let mut command = Command::new(codex::binary());
    command.args(["exec", "--json", "--skip-git-repo-check", "-s", "read-only", "-c", "approval_policy=never", "hi"]);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", scratch.root());
    command.env("CODEX_HOME", scratch.codex_home()).current_dir(scratch.root()).stdin(Stdio::null());
    assert!(String::from_utf8(command.output().unwrap().stdout).unwrap().contains("echo: hi"));
}
