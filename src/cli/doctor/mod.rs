//! Every check that needs no prompt and no message. Its report is fit for a bug report.

mod checks;
mod masking;

use serde::Serialize;
use serde_json::json;

pub use self::checks::{check_app, find_codex};
use self::checks::{check_database, check_files, check_parts, check_proxy};
use self::masking::{private_values, without_user_folder};
use super::Outcome;
use super::output::{Output, exit_code, indented};
use crate::model::problem::Problem;
use crate::prompt::authority::Authority;
use crate::settings::draft::Draft;
use crate::settings::{Home, Secrets, Settings};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
enum Status {
    #[strum(serialize = "ok")]
    Ok,
    #[strum(serialize = "warning")]
    Warning,
    #[strum(serialize = "FAILED")]
    Failed,
}

#[derive(Serialize)]
struct Check {
    name: String,
    status: Status,
    detail: String,
    code: Option<String>,
    fix: Option<String>,
}

type Finding = Result<String, Problem>;

impl Check {
    fn of(name: &str, finding: Finding) -> Self {
        let (status, detail, code, fix) = match finding {
            Ok(detail) => (Status::Ok, detail, None, None),
            Err(Problem { code, message, fix }) => (Status::Failed, message, Some(code), Some(fix)),
        };
        Self { name: name.to_owned(), status, detail, code, fix }
    }

    fn warning(name: &str, problem: Problem) -> Self {
        Self { status: Status::Warning, ..Self::of(name, Err(problem)) }
    }
}

pub async fn run(home: &Home, output: Output) -> Outcome {
    let settings = Settings::load(home);
    let described = settings.as_ref().map(|settings| format!("Valid; {} mode.", settings.bridge.mode));
    let mut checks = vec![Check::of("settings", described.map_err(Problem::clone))];
    if home.root().exists() {
        checks.extend([
            Check::of("files", check_files(home)),
            Check::of("authority", Authority::load(&home.authority()).map(|_| "All seven files are valid.".to_owned())),
            Check::of("database", check_database(home)),
        ]);
    }
    let mut private = Secrets::new(home.tokens());
    if let Ok(settings) = &settings {
        let draft = Draft::load(home)?;
        private = private_values(home, settings, &draft);
        checks.extend(output.waiting("Checking", check_parts(home, settings, &draft)).await);
    }
    checks.extend(check_proxy());
    for Check { detail, fix, .. } in &mut checks {
        for text in [Some(detail), fix.as_mut()].into_iter().flatten() {
            *text = without_user_folder(&private.mask(text));
        }
    }
    let ok = checks.iter().all(|check| check.status != Status::Failed);
    output.say(&json!({ "ok": ok, "version": VERSION, "checks": checks }), &describe(&checks));
    Ok(exit_code(ok))
}

fn describe(checks: &[Check]) -> String {
    let width = checks.iter().map(|check| check.name.len() + 2).max().unwrap_or_default();
    let mut lines = vec![format!("codex-bridge {VERSION} on {}\n", std::env::consts::OS)];
    for Check { name, status, detail, fix, .. } in checks {
        lines.push(format!("{status:<9}{name:<width$}{detail}"));
        lines.extend(fix.as_deref().map(indented));
    }
    lines.join("\n")
}
