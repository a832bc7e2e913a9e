//! The scripted model for `scripts/run`'s demo. It writes an offline config into the Codex home
//! that it is given, and serves for as long as its parent process lives.

use std::path::PathBuf;

use testkit::model::{Model, Request, Step};

fn improvise(request: &Request) -> Step {
    match (request.tool_output(), request.prompt().strip_prefix("run ")) {
        (Some(output), _) => Step::say(&format!("[Demo] The command's result:\n\n```\n{}\n```", output.trim())),
        (None, Some(command)) => Step::escalate(command),
        (None, None) => Step::say(&format!(
            "[Demo] A scripted model got this through the real Codex: {}\n\nWrite `run date` to see an approval.",
            request.prompt()
        )),
    }
}

fn main() {
    let codex_home = PathBuf::from(std::env::args_os().nth(1).expect("usage: demo-model CODEX_HOME"));
    let parent = std::os::unix::process::parent_id();
    let model = Model::improvising(improvise);
    // Renamed into place, since the script takes the file as the sign that the model is up.
    let draft = codex_home.join("config.draft");
    std::fs::write(&draft, testkit::codex::offline_config(&model.url())).expect("a writable Codex home");
    std::fs::rename(draft, codex_home.join("config.toml")).expect("a writable Codex home");
    while std::os::unix::process::parent_id() == parent {
        std::thread::sleep(std::time::Duration::from_millis(500));
        model.forget_requests();
    }
}
