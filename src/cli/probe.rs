use std::process::ExitCode;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Outcome;
use super::output::{Output, indented};
use crate::codex::app::{self, Check};
use crate::model::problem::Problem;
use crate::settings::codex::app::AppSettings;
use crate::settings::{Home, Settings};

#[derive(Serialize, Deserialize)]
struct Report {
    ok: bool,
    checks: Vec<Check>,
}

pub fn app_settings(home: &Home) -> Result<AppSettings, Problem> {
    Settings::load(home)?.codex.app.ok_or_else(|| {
        let fix = "Set `backend = \"app\"` under `[codex]`, with `task_title` or `task_id`.";
        Problem::new("invalid_settings", "The bridge is not set up for the desktop app.", fix)
    })
}

pub async fn run(home: &Home, output: Output) -> Outcome {
    let checks = output.waiting("Looking at the desktop app", app::probe(&app_settings(home)?)).await;
    let report = output.show(&json!(Report { ok: checks.iter().all(|check| check.ok), checks }), describe)?;
    Ok(if report.ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn describe(Report { ok, checks }: &Report) -> String {
    let mut lines = Vec::new();
    for Check { name, ok, detail, fix, .. } in checks {
        lines.push(format!("{:<8}{name:<10}{detail}", if *ok { "ok" } else { "FAILED" }));
        lines.extend(fix.as_deref().map(indented));
    }
    if *ok {
        lines.push("\nIf the app's settings offer “Plain text composer”, turn it on.".to_owned());
    }
    lines.join("\n")
}
