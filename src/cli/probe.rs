use serde_json::json;

use super::output::{Output, exit_code, indented};
use super::{Outcome, desktop};
use crate::codex::app::{self, Check};
use crate::settings::Home;

pub async fn run(home: &Home, output: Output) -> Outcome {
    let checks = output.waiting("Looking at the desktop app", app::probe(&desktop::settings(home)?)).await;
    let ok = checks.iter().all(|check| check.ok);
    output.say(&json!({ "ok": ok, "checks": checks }), &describe(&checks, ok));
    Ok(exit_code(ok))
}

fn describe(checks: &[Check], is_ready: bool) -> String {
    let mut lines = Vec::new();
    for Check { name, ok, detail, fix, .. } in checks {
        lines.push(format!("{:<8}{name:<10}{detail}", if *ok { "ok" } else { "FAILED" }));
        lines.extend(fix.as_deref().map(indented));
    }
    if is_ready {
        lines.push("\nIf the app's settings offer “Plain text composer”, turn it on.".to_owned());
    }
    lines.join("\n")
}
