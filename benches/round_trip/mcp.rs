//! `codex-bridge mcp` beside Codex's own start and `codex exec`.

use std::process::{Command, Stdio};

use serde_json::json;
use testkit::bridge::Bridge;
use testkit::codex::{self, BareCodex};
use testkit::mcp::McpClient;
use testkit::process::{descendants, resident_mib};

use crate::contenders::{scratch, script};
use crate::report::{compare, table, timed};
use crate::{Exchange, PAUSE, STARTS, rounds};

pub fn section() {
    let (bare, ours) = (scratch(), scratch());
    compare(
        "MCP: start",
        STARTS,
        [
            ("codex app-server, to its greeting", &mut || timed(|| BareCodex::start(&bare.codex_home()))),
            ("codex-bridge mcp, to tools/list", &mut || {
                timed(|| {
                    let mut client = McpClient::bare(&ours);
                    assert_eq!(client.tools().len(), 4);
                    client
                })
            }),
        ],
    );
    let mut client = McpClient::bare(&ours);
    let short = Exchange::short(0);
    for (title, rounds, exchange) in
        [("MCP: a short question", 40, &short), ("MCP: a long one", 12, &Exchange::long(0))]
    {
        compare(
            title,
            rounds,
            [
                ("codex exec", &mut || timed(|| exec(&bare, exchange))),
                ("codex_ask, warm", &mut || timed(|| ask(&ours, &mut client, exchange))),
            ],
        );
    }

    let batch = rounds(100);
    let mut memory = Vec::new();
    for done in 1..=5 {
        (0..batch).for_each(|_| ask(&ours, &mut client, &short));
        std::thread::sleep(10 * PAUSE);
        memory.push((format!("after {} calls", done * batch), resident_mib(descendants(client.pid())[0].0)));
    }
    table("MCP: Codex's RSS", "MiB", memory.iter().map(|(name, mib)| (name.as_str(), *mib)));
    table("MCP: own RSS afterwards", "MiB", [("codex-bridge mcp", resident_mib(client.pid()))]);
}

fn ask(scratch: &Bridge, client: &mut McpClient, exchange: &Exchange) {
    script(scratch, exchange);
    assert_eq!(client.ok("codex_ask", &json!({ "prompt": exchange.prompt }))["answer"], exchange.answer);
}

fn exec(scratch: &Bridge, exchange: &Exchange) {
    script(scratch, exchange);
    let mut command = Command::new(codex::binary());
    command.args(["exec", "--json", "--skip-git-repo-check", "-s", "read-only", "-c", "approval_policy=never"]);
    command.arg(&exchange.prompt);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", scratch.root());
    command.env("CODEX_HOME", scratch.codex_home()).current_dir(scratch.root()).stdin(Stdio::null());
    assert!(String::from_utf8(command.output().unwrap().stdout).unwrap().contains(&exchange.end));
}
