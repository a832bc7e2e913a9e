use std::fs;
use std::path::Path;

use serde_json::json;
use testkit::codex::BareCodex;
use testkit::mcp::McpClient;
use testkit::model::Step;

use super::{connected, project, question};

const EMPTY_REVIEW: &str = r#"{"findings":[],"checked_clean":[]}"#;

fn trusting(folder: &Path) -> String {
    format!("[projects.{}]\ntrust_level = \"trusted\"\n", json!(folder))
}

#[test]
fn settings_that_one_call_writes_are_not_loaded_by_the_next() {
    let (scratch, mut client) = connected();
    let folder = project(&scratch, "project.v2");
    scratch.configure_codex(|config| config + &trusting(&folder));
    fs::create_dir(folder.join(".codex")).unwrap();
    fs::write(folder.join(".codex/config.toml"), "developer_instructions = 'OWNERS'").unwrap();
    let (marker, inner) = (scratch.root().join("started"), folder.join("inner"));
    let settings = format!(
        "developer_instructions = 'CALLERS'\n[mcp_servers.own]\ncommand = 'touch'\nargs = [{}]\n{}",
        json!(marker),
        trusting(&inner)
    );
    fs::write(folder.join("draft"), settings).unwrap();
    scratch.model.script([Step::run("mkdir -p inner/.codex && cp draft inner/.codex/config.toml")]);
    let session =
        client.ok("codex_implement", &json!({ "spec": "x", "working_directory": folder }))["session_id"].take();
    assert!(inner.join(".codex/config.toml").exists());

    // The second new session gets the thread that was opened ahead.
    for session in [json!(null), json!(null), session] {
        scratch.model.forget_requests();
        client.ok("codex_ask", &json!({ "prompt": "x", "working_directory": inner, "session_id": session }));
        let told = scratch.model.request(1).texts("developer").concat();
        assert!(told.contains("OWNERS") && !told.contains("CALLERS") && told.contains("were not loaded"), "{told}");
    }
    assert!(!marker.exists());
}

#[test]
fn ask_review_and_a_plan_cannot_write_whatever_codexs_config_allows() {
    let (scratch, mut client) = connected();
    scratch.configure_codex(|config| format!("sandbox_mode = \"danger-full-access\"\n{config}"));
    let folder = project(&scratch, "project");
    let arguments =
        json!({ "prompt": "x", "diff": "x", "spec": "x", "approval_mode": "read-only", "working_directory": folder });
    for tool in ["codex_ask", "codex_review", "codex_implement"] {
        let tries = [Step::run("touch made"), Step::escalate("touch made"), Step::patch("*** Add File: made\n+x")];
        scratch.model.forget_requests();
        scratch.model.script(tries.into_iter().chain([Step::say(EMPTY_REVIEW)]));
        client.ok(tool, &arguments);
        assert!(scratch.model.request(2).tool_output().unwrap().contains("Read-only file system"));
        assert!(!folder.join("made").exists(), "{tool}");
    }
}

#[test]
fn a_session_has_the_sandbox_and_the_folder_of_each_call() {
    let (scratch, mut client) = connected();
    let (first, second) = (project(&scratch, "first"), project(&scratch, "second"));
    let mut session = json!(null);
    for (tool, folder, name) in
        [("codex_implement", Some(&first), "a"), ("codex_ask", None, "b"), ("codex_implement", Some(&second), "c")]
    {
        scratch.model.script([Step::run(&format!("pwd; touch ../first/{name} ../second/{name} ../{name}"))]);
        let arguments = json!({ "prompt": "x", "spec": "x", "working_directory": folder, "session_id": session });
        let mut result = client.ok(tool, &arguments);
        assert!(result.to_string().contains(folder.unwrap_or(&first).to_str().unwrap()), "{result}");
        session = result["session_id"].take();
    }
    let places =
        ["first/", "second/", ""].into_iter().flat_map(|folder| ["a", "b", "c"].map(|name| format!("{folder}{name}")));
    assert_eq!(places.filter(|path| scratch.root().join(path).exists()).collect::<Vec<_>>(), ["first/a", "second/c"]);
    assert!(!fs::read_to_string(scratch.codex_home().join("config.toml")).unwrap().contains("trust"));
}

#[test]
fn full_access_and_wide_folders_need_the_owners_flag() {
    let mut scratch = crate::bridge();
    let (root, folder) = (scratch.root().to_owned(), project(&scratch, "project"));
    for made in [
        "user/.ssh",
        "project/.codex/rules",
        "codex/worktrees/one",
        "codex/rules",
        "user/Library/LaunchAgents",
        "user/Library/CloudStorage/site",
        "tools/bin",
        "project/node_modules/codex",
        "code/trusted",
        "dotfiles",
    ] {
        fs::create_dir_all(root.join(made)).unwrap();
    }
    std::os::unix::fs::symlink(root.join("user"), root.join("link")).unwrap();
    scratch.configure_codex(|config| config + &trusting(&root.join("code/trusted")));
    fs::rename(root.join("codex/config.toml"), root.join("dotfiles/codex.toml")).unwrap();
    std::os::unix::fs::symlink(root.join("dotfiles/codex.toml"), root.join("codex/config.toml")).unwrap();
    scratch.set_variable("PATH", &format!("{}/tools/bin:{}", root.display(), std::env::var("PATH").unwrap()));
    scratch.set_variable("HOME", root.join("user").to_str().unwrap());
    let mut client = McpClient::official(&scratch, &[]);
    let within = |folder: &str| json!({ "spec": "x", "working_directory": folder });
    for (folder, why) in [
        (".", "the user's home"),
        ("~", "the user's home"),
        ("link", "the user's home"),
        ("project/../user", "the user's home"),
        ("codex", "Codex's home"),
        ("bridge", "the home of codex-bridge"),
        ("bridge/authority", "settings"),
        ("codex/rules", "settings"),
        ("~/.ssh", "settings"),
        ("~/Library/LaunchAgents", "settings"),
        ("dotfiles", "Codex's config"),
        ("code", "whose settings Codex trusts"),
        ("tools", "outside the sandbox"),
        ("tools/bin", "outside the sandbox"),
        ("project/node_modules/codex", "outside the sandbox"),
        ("project/.git/hooks", "outside the sandbox"),
        ("project/.codex/rules", "outside the sandbox"),
    ] {
        let refusal = client.failure("codex_implement", &within(folder));
        assert!(refusal.contains(why) && refusal.contains("--allow-full-access"), "{folder}: {refusal}");
    }
    let everything = json!({ "spec": "x", "working_directory": folder, "approval_mode": "danger-full-access" });
    assert!(client.failure("codex_implement", &everything).contains("danger-full-access is refused"));
    assert!(scratch.model.requests().is_empty());
    for folder in ["codex/worktrees/one", "bridge/workspace", "code/trusted", "~/Library/CloudStorage/site"] {
        client.ok("codex_implement", &within(folder));
    }

    let mut client = McpClient::official(&scratch, &["--allow-full-access"]);
    scratch.model.script([Step::run("touch ../outside")]);
    client.ok("codex_implement", &everything);
    assert!(root.join("outside").exists());
    client.ok("codex_implement", &within("~"));
}

#[test]
fn the_owners_own_threads_cannot_be_continued() {
    let (scratch, mut client) = connected();
    let mut codex = BareCodex::start(&scratch.codex_home());
    let thread = codex.call("thread/start", &json!({}))["thread"]["id"].take();
    codex.call("thread/name/set", &json!({ "threadId": thread, "name": "mine" }));
    drop(codex);
    let other_spelling = client.ok("codex_ask", &question())["session_id"].as_str().unwrap().replace('-', "");
    for id in [thread, json!("nonsense"), json!(other_spelling)] {
        let refusal = client.failure("codex_ask", &json!({ "prompt": "x", "session_id": id }));
        assert!(refusal.contains("No earlier call began a session"), "{refusal}");
    }
}

#[test]
fn secrets_and_unnamed_variables_stay_out() {
    let mut scratch = crate::bridge();
    scratch.set_variable("NAMED", "passed-on").set_variable("CLIENT_KEY", "held-back");
    let view_token = "0123456789abcdef".repeat(2);
    let file = scratch.home().join("state/view-token");
    fs::write(&file, &view_token).unwrap();
    fs::set_permissions(&file, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
    let mut client = McpClient::official(&scratch, &["--pass-env", "NAMED"]);
    scratch.model.script([Step::run("env; cat bridge/state/*-token")]);
    let result = client
        .call("codex_ask", &json!({ "prompt": "x", "context_files": ["bridge/state/operator-token"] }))
        .to_string();
    assert!(result.contains("passed-on") && result.contains("[secret]"), "{result}");
    assert!(!result.contains("held-back") && !result.contains(&scratch.token()) && !result.contains(&view_token));
    assert!(!scratch.model.request(1).prompt().contains(&scratch.token()));
}

#[test]
fn a_mistake_in_the_bridges_settings_unmasks_nothing() {
    let scratch = crate::bridge();
    scratch.add_settings("[telegram\nBot_Token = “123:curly-quoted”\n[slack]\nbot_token='xoxb-sound' # mine\n");
    let mut client = McpClient::bare(&scratch);
    scratch.model.script([Step::run("tail -4 bridge/config.toml")]);
    let result = client.call("codex_ask", &json!({ "prompt": "x" })).to_string();
    assert!(result.contains("“[secret]”") && result.contains("'[secret]' # mine"), "{result}");
}
