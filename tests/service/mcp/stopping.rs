use serde_json::json;
use testkit::eventually;
use testkit::mcp::{McpClient, text_of};
use testkit::model::{Model, Request, Step};
use testkit::process::{self, Signal};

use super::{connected, project, question};

const LONG_COMMAND: &str = "sleep 987";

fn await_command(client: &McpClient) -> u32 {
    let running = || process::descendants(client.pid()).into_iter().find(|(_, command)| command == LONG_COMMAND);
    eventually("the command to run", running).0
}

fn await_end(pid: u32) {
    eventually("the process to end", || (!process::is_running(pid)).then_some(()));
}

#[test]
fn a_cancel_ends_its_own_turn_and_command_and_no_other() {
    let (scratch, mut client) = connected();
    scratch.model.script([Step::Echo.held(), Step::run(LONG_COMMAND)]);
    let other = client.begin("codex_ask", &question());
    scratch.model.request(1);
    let call = client.begin("codex_ask", &question());
    let command = await_command(&client);
    client.cancel(call);
    await_end(command);
    scratch.model.release();
    assert_eq!(client.result(other)["isError"], false);
    assert_eq!(scratch.model.requests().len(), 2);
}

#[test]
fn a_timeout_ends_the_command_and_tells_what_was_changed() {
    let (scratch, mut client) = connected();
    client.ok("codex_ask", &question());
    scratch.model.script([Step::run(&format!("touch begun; {LONG_COMMAND}")), Step::Echo.held()]);
    let arguments = json!({ "spec": "x", "working_directory": project(&scratch, "project"), "timeout_ms": 8000 });
    let call = client.begin("codex_implement", &arguments);
    let command = await_command(&client);
    let text = text_of(&client.result(call));
    assert!(text.starts_with("[CODEX_TIMEOUT]") && text.contains("- begun (added)\nsession_id: "), "{text}");
    await_end(command);
}

#[test]
fn a_command_left_running_ends_with_the_call() {
    let (scratch, mut client) = connected();
    let background = Step::call("exec_command", &json!({ "cmd": LONG_COMMAND, "login": false, "yield_time_ms": 250 }));
    scratch.model.script([background, Step::Echo.held()]);
    let call = client.begin("codex_ask", &question());
    let command = await_command(&client);
    scratch.model.request(2);
    scratch.model.release();
    assert_eq!(client.result(call)["isError"], false);
    await_end(command);
}

#[test]
fn a_cancel_reaches_subagents() {
    fn delegate(request: &Request) -> Step {
        match (request.prompt(), request.tool_output()) {
            (_, Some(_)) => Step::Echo.held(),
            ("delegate", _) => Step::call(
                "collaboration.spawn_agent",
                &json!({ "task_name": "child", "message": "go", "fork_turns": "none" }),
            ),
            _ => Step::run(LONG_COMMAND),
        }
    }
    let mut scratch = crate::bridge();
    scratch.model = Model::improvising(delegate);
    scratch.configure_codex(|config| config.replace("gpt-5.5", "gpt-6.3-astra"));
    let mut client = McpClient::official(&scratch, &[]);
    let call = client.begin("codex_ask", &json!({ "prompt": "delegate" }));
    let command = await_command(&client);
    client.await_progress(LONG_COMMAND);
    client.cancel(call);
    await_end(command);
}

#[test]
fn no_process_outlives_a_closed_input_or_a_signal() {
    for signal in [None, Some(Signal::TERM), Some(Signal::KILL)] {
        let scratch = crate::bridge();
        let mut client = McpClient::bare(&scratch);
        scratch.model.script([Step::run(LONG_COMMAND)]);
        client.begin("codex_ask", &question());
        await_command(&client);
        let started = process::descendants(client.pid());
        if let Some(signal) = signal {
            process::signal(client.pid(), signal);
            await_end(client.pid());
        }
        assert_eq!(client.hang_up(), signal != Some(Signal::KILL));
        started.into_iter().for_each(|(pid, _)| await_end(pid));
    }
}
