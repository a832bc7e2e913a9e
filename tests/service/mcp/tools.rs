use std::fs;

use serde_json::{Value, json};
use testkit::mcp::{McpClient, text_of};
use testkit::model::Step;
use testkit::{codex::BareCodex, eventually, process};

use super::{connected, log_lines, project, question};

#[test]
fn four_tools_work_without_a_home() {
    let scratch = crate::bridge();
    fs::remove_dir_all(scratch.home()).unwrap();
    let mut client = McpClient::official(&scratch, &[]);
    let described: Vec<Value> = (client.tools().iter())
        .map(|tool| {
            assert_eq!(tool["outputSchema"]["type"], "object");
            assert!(!tool.to_string().contains("\"format\"") && !tool.to_string().contains("$ref"), "{tool}");
            let mut arguments: Vec<_> =
                tool["inputSchema"]["properties"].as_object().unwrap().keys().cloned().collect();
            arguments.sort();
            json!([
                tool["name"],
                tool["annotations"]["readOnlyHint"],
                arguments.join(" "),
                tool["inputSchema"]["required"]
            ])
        })
        .collect();
    let expected = json!([
        ["codex_ask", true, "context_files prompt session_id timeout_ms working_directory", ["prompt"]],
        [
            "codex_implement",
            false,
            "approval_mode files_in_scope session_id spec timeout_ms working_directory",
            ["spec", "working_directory"]
        ],
        ["codex_review", true, "context diff focus_areas session_id timeout_ms working_directory", ["diff"]],
        ["codex_status", true, "", null],
    ]);
    assert_eq!(json!(described), expected);

    let status = client.ok("codex_status", &json!({}));
    let facts = ["ready", "version", "auth", "default_model", "default_timeout_ms"].map(|key| &status[key]);
    assert_eq!(json!(facts), json!([true, "0.177.4", "not_needed", "gpt-5.5", 300_000]));
    assert!(scratch.model.requests().is_empty());

    assert_eq!(client.ok("codex_ask", &question())["answer"], "echo: a private question");
    let log = log_lines(&scratch);
    assert_eq!(json!([log.len(), log[1]["tool"], log[1]["errorClass"]]), json!([2, "codex_ask", "OK"]));
    assert_eq!(log[1]["argSummary"]["promptChars"], 18);
    assert!(!scratch.log().contains("private") && !scratch.home().exists());
}

#[test]
fn each_context_file_is_accounted_for() {
    let (scratch, mut client) = connected();
    let folder = project(&scratch, "project");
    fs::write(folder.join("clean"), "one\ntwo\n").unwrap();
    fs::write(folder.join("windows"), "\u{feff}one\r\ntwo\r\n").unwrap();
    fs::write(folder.join("long"), "€".repeat(30_000) + "the end").unwrap();
    fs::write(folder.join("picture"), testkit::files::PNG).unwrap();
    let files = ["clean", "windows", "long", "picture", "absent", ".git"];

    let result =
        client.call("codex_ask", &json!({ "prompt": "why?", "working_directory": folder, "context_files": files }));
    let reports = result["structuredContent"]["context_files"].as_array().unwrap();
    let statuses: Vec<_> = reports.iter().map(|file| file["status"].as_str().unwrap()).collect();
    assert_eq!(statuses, ["included", "included", "truncated", "binary", "missing", "unreadable"]);
    let notes = result["content"][1]["text"].as_str().unwrap();
    assert!(notes.contains("\"long\" was cut at 64 KiB") && notes.contains("\"absent\" is missing"), "{notes}");
    let prompt = &scratch.model.prompts()[0];
    assert_eq!(prompt.matches("```\none\ntwo\n```").count(), 2);
    assert!(prompt.ends_with("why?") && prompt.contains("\"absent\" is missing") && !prompt.contains("the end"));
}

#[test]
fn a_review_comes_as_findings_and_as_markdown() {
    let (scratch, mut client) = connected();
    let minor = json!({ "severity": "MINOR", "file": null, "line": null, "problem": "No test", "fix": "Add one" });
    let blocker = json!({ "severity": "BLOCKER", "file": "a.rs", "line": 7, "problem": "Overflow", "fix": "Check it" });
    let answers =
        [json!([minor, blocker]), json!([])].map(|found| json!({ "findings": found, "checked_clean": ["Names"] }));
    scratch.model.script(answers.map(|answer| Step::say(&answer.to_string())));

    let request = json!({ "diff": "+ a + 1", "focus_areas": ["edge cases"], "context": "a counter" });
    let result = client.call("codex_review", &request);
    assert_eq!(result["structuredContent"]["findings"][0], blocker);
    let markdown = "### BLOCKER\n- a.rs:7 - Overflow - Check it\n\n### MAJOR\n- None\n\n### MINOR\n- No test - Add one\n\n\
        ### What I checked but found clean\n- Names\n\n### Verdict\nISSUES_FOUND (1 blocker, 1 minor)";
    assert_eq!(result["content"][0]["text"], markdown);
    let asked = scratch.model.request(1);
    assert!(["+ a + 1", "edge cases", "a counter"].iter().all(|part| asked.prompt().contains(part)));
    assert_eq!(asked.0["text"]["format"]["schema"]["additionalProperties"], false);
    assert_eq!(client.ok("codex_review", &request)["verdict"], "CLEAN");
}

#[test]
fn implement_names_what_patches_and_commands_changed() {
    let (scratch, mut client) = connected();
    let folder = project(&scratch, "project");
    for (name, text) in [("kept", "a"), ("edited", "a"), ("removed", "a"), (".gitignore", "built")] {
        fs::write(folder.join(name), text).unwrap();
    }
    let command = Step::run("echo b >> edited; rm removed; touch built");
    scratch.model.script([Step::patch("*** Add File: src/new\n+hello"), command, Step::say("Done.")]);

    let result = client
        .call("codex_implement", &json!({ "spec": "go", "working_directory": folder, "files_in_scope": ["x.rs"] }));
    let changes = [("edited", "modified"), ("src/new", "added"), ("removed", "deleted")];
    let expected = changes.map(|(path, change)| json!({ "path": path, "change": change }));
    assert_eq!(result["structuredContent"]["changed_files"], json!(expected));
    assert!(text_of(&result).starts_with("Done.\nChanged files:\n- edited (modified)"));
    assert!(scratch.model.request(1).prompt().contains("x.rs"));
    client.await_progress("Editing ");
    client.await_progress("echo b");
}

#[test]
fn calls_run_side_by_side_in_fresh_threads_of_one_process() {
    let scratch = crate::bridge();
    let mut client = McpClient::bare(&scratch);
    assert!(process::descendants(client.pid()).is_empty());
    scratch.model.script(vec![Step::Echo.held(); 3]);
    let calls = ["a", "b", "c"].map(|prompt| (client.begin("codex_ask", &json!({ "prompt": prompt })), prompt));
    scratch.model.request(3);
    assert_eq!(client.ok("codex_ask", &json!({ "prompt": "d" }))["answer"], "echo: d");
    let servers = process::descendants(client.pid()).into_iter().filter(|(_, command)| command.ends_with("app-server"));
    assert_eq!(servers.count(), 1);
    scratch.model.release();
    for (id, prompt) in calls {
        assert_eq!(client.result(id)["structuredContent"]["answer"], format!("echo: {prompt}"));
    }
    client.ok("codex_ask", &question());
    assert!(scratch.model.requests().iter().all(|request| request.texts("assistant").is_empty()));
    assert!(!scratch.model.request(5).0.to_string().contains("create_goal"));
}

#[test]
fn a_thread_opened_ahead_is_not_used_after_an_edit() {
    let (scratch, mut client) = connected();
    let folder = project(&scratch, "project");
    let ask = json!({ "prompt": "hi", "working_directory": folder });
    client.ok("codex_ask", &ask);
    client.ok("codex_status", &json!({}));
    fs::write(folder.join("AGENTS.md"), "Use tabs.").unwrap();
    client.ok("codex_ask", &ask);
    assert!(scratch.model.request(2).0.to_string().contains("Use tabs."));
    client.ok("codex_status", &json!({}));
    scratch.configure_codex(|config| config.replace("gpt-5.5", "gpt-6.3-astra"));
    client.ok("codex_ask", &ask);
    assert_eq!(scratch.model.request(3).0["model"], "gpt-6.3-astra");
}

#[test]
fn a_session_goes_on_in_order_and_across_restarts_and_stays_out_of_the_owners_list() {
    let (scratch, mut client) = connected();
    let session = client.ok("codex_ask", &json!({ "prompt": "one" }))["session_id"].take();
    let calls = ["two", "three", "four", "five", "six"]
        .map(|prompt| (client.begin("codex_ask", &json!({ "prompt": prompt, "session_id": session })), prompt));
    for (id, prompt) in calls {
        assert_eq!(client.result(id)["structuredContent"]["answer"], format!("echo: {prompt}"));
    }
    drop(client);
    let mut client = McpClient::official(&scratch, &[]);
    assert_eq!(client.ok("codex_ask", &json!({ "prompt": "seven", "session_id": session }))["session_id"], session);
    assert_eq!(
        scratch.model.request(7).texts("assistant"),
        ["one", "two", "three", "four", "five", "six"].map(|it| format!("echo: {it}"))
    );

    let mut codex = BareCodex::start(&scratch.codex_home());
    eventually("an empty list", || (codex.call("thread/list", &json!({}))["data"] == json!([])).then_some(()));
}

#[test]
fn a_running_call_is_not_taken_for_the_owners_session() {
    let (scratch, mut client) = connected();
    let folder = project(&scratch, "project");
    scratch.model.script([Step::Echo.held()]);
    let call = client.begin("codex_ask", &json!({ "prompt": "x", "working_directory": folder }));
    scratch.model.request(1);
    let overlay = testkit::activity::Overlay::start(&scratch, folder.to_str().unwrap(), 0);
    let snapshot = overlay.view.snapshot();
    assert_eq!((&snapshot["status"], &snapshot["session"]), (&json!("waiting"), &json!(null)));
    scratch.model.release();
    client.result(call);
}
