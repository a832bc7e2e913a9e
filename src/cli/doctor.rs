//! Every check that needs no prompt and no message. Its report is fit for a bug report.

use std::process::ExitCode;
use std::time::Duration;

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Outcome;
use super::client::Client;
use super::output::{Output, decode, indented};
use super::run::listen;
use crate::actors::health::State;
use crate::actors::helpers::{self, Gather, Helper};
use crate::actors::store;
use crate::actors::transports::guide::{GUIDES, Guide};
use crate::codex::app;
use crate::codex::pool::{Launch, Pool};
use crate::http::Details;
use crate::model::message::OPERATOR;
use crate::model::problem::Problem;
use crate::prompt::authority::Authority;
use crate::settings::codex::app::AppSettings;
use crate::settings::draft::Draft;
use crate::settings::{Home, Secrets, Settings, private};

const PATIENCE: Duration = Duration::from_secs(60);
const PROXY_VARIABLES: [&str; 6] = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"];
/// A shorter id would be masked inside ordinary words.
const SHORTEST_ID: usize = 5;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
enum Status {
    #[strum(serialize = "ok")]
    Ok,
    #[strum(serialize = "warning")]
    Warning,
    #[strum(serialize = "FAILED")]
    Failed,
}

#[derive(Serialize, Deserialize)]
struct Check {
    name: String,
    status: Status,
    detail: String,
    code: Option<String>,
    fix: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Report {
    ok: bool,
    version: String,
    checks: Vec<Check>,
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
    let mut private = Secrets::new(home.operator_token().ok());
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
    output.show(&json!(Report { ok, version: env!("CARGO_PKG_VERSION").to_owned(), checks }), describe)?;
    Ok(if ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn describe(Report { version, checks, .. }: &Report) -> String {
    let width = checks.iter().map(|check| check.name.len() + 2).max().unwrap_or_default();
    let mut lines = vec![format!("codex-bridge {version} on {}\n", std::env::consts::OS)];
    for Check { name, status, detail, fix, .. } in checks {
        lines.push(format!("{status:<9}{name:<width$}{detail}"));
        lines.extend(fix.as_deref().map(indented));
    }
    lines.join("\n")
}

/// The secrets, and whatever names the owner, a chat or a task.
fn private_values(home: &Home, settings: &Settings, draft: &Draft) -> Secrets {
    let ids = GUIDES.iter().flat_map(|guide| {
        let keys = guide.fields.iter().map(|field| field.key).chain(guide.binding.iter().map(|(key, _)| *key));
        keys.map(|key| (guide.name, key))
    });
    let ids = ids.chain([("codex", "task_id"), ("codex", "task_title")]);
    let ids = ids.filter_map(|(section, key)| Some(draft.get(section, key)?.trim().to_owned()));
    settings.secrets_with(ids.filter(|id| id.len() >= SHORTEST_ID).map(Into::into).chain(home.operator_token().ok()))
}

/// Between quotes a shell would not expand `~`.
fn without_user_folder(text: &str) -> String {
    let Some(folder) = std::env::home_dir().filter(|folder| folder.parent().is_some()) else { return text.to_owned() };
    let folder = folder.components().as_path().display().to_string();
    text.replace(&format!("'{folder}/"), "~/'")
        .replace(&format!("\"{folder}/"), "~/\"")
        .replace(&format!("{folder}/"), "~/")
}

fn check_files(home: &Home) -> Finding {
    home.check()?;
    private::check_folder(&home.state()).map_err(|flaw| flaw.problem(&home.state()))?;
    home.operator_token().map(|_| "The home is closed to other users.".to_owned())
}

fn check_database(home: &Home) -> Finding {
    if !home.database().exists() {
        return Ok("None yet; the first start makes it.".to_owned());
    }
    store::check_integrity(&home.database()).map(|()| "Intact.".to_owned())
}

fn check_proxy() -> Option<Check> {
    let name = PROXY_VARIABLES.iter().find(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()))?;
    let message = format!("{name} is set. Codex uses it, but the bridge reaches the chats directly.");
    let fix = "If this network has no other way out, allow the chat providers' hosts in its firewall.";
    Some(Check::warning("proxy", Problem::new("proxy_ignored", message, fix)))
}

async fn check_parts(home: &Home, settings: &Settings, draft: &Draft) -> Vec<Check> {
    let codex = async {
        match &settings.codex.app {
            Some(app) => Check::of("desktop", check_app(app).await),
            None => Check::of("codex", find_codex(settings).await),
        }
    };
    let guides = GUIDES.iter().filter(|guide| draft.has_section(guide.name));
    let chats = join_all(guides.map(async |guide| Check::of(guide.name, check_transport(guide, settings).await)));
    let (codex, mut chats, helpers, service) =
        tokio::join!(codex, chats, check_helpers(home, settings), check_service(home, settings));
    if chats.is_empty() {
        chats.push(Check::warning("chats", Problem::new("no_chat", "No chat is set up.", "Run `codex-bridge setup`.")));
    }
    [vec![codex], chats, helpers, service].into_iter().flatten().collect()
}

/// Its version, its config and its sign-in.
pub async fn find_codex(settings: &Settings) -> Finding {
    let pool = Pool::new(Launch::new(&settings.codex, &settings.secrets_with([])), PATIENCE);
    let status = pool.status(PATIENCE).await;
    pool.close().await;
    let status = status?;
    let sign_in = if status.sign_in?.is_some() { "it is signed in" } else { "its provider needs no sign-in" };
    Ok(format!("Codex {} runs, its config is valid, and {sign_in}.", status.version))
}

pub async fn check_app(settings: &AppSettings) -> Finding {
    match app::probe(settings).await.into_iter().find(|check| !check.ok) {
        Some(app::Check { detail, code, fix, .. }) => {
            Err(Problem::new(&code.unwrap_or_default(), detail, fix.unwrap_or_default()))
        }
        None => Ok("The bound task is ready for a message.".to_owned()),
    }
}

async fn check_transport(guide: &Guide, settings: &Settings) -> Finding {
    let contact = (guide.contact)(settings)?;
    contact.introduce().await?;
    contact.check_binding().await.map(|()| "The provider accepts the credentials.".to_owned())
}

async fn check_helpers(home: &Home, settings: &Settings) -> Vec<Check> {
    let (request, secrets) =
        (Gather { query: String::new(), transport: OPERATOR.to_owned() }, settings.secrets_with([]));
    let check = async |helper: &Helper| {
        let name = format!("helper:{}", helper.id);
        let Some(problem) = helper.consult(&request, &secrets).await.problem else {
            return Check::of(&name, Ok("It answers.".to_owned()));
        };
        // What a helper says may be private.
        let problem = Problem { message: "It fails.".to_owned(), ..problem };
        if helper.required { Check::of(&name, Err(problem)) } else { Check::warning(&name, problem) }
    };
    match helpers::configured(home, &settings.context) {
        Ok(helpers) => join_all(helpers.iter().map(check)).await,
        Err(problem) => vec![Check::of("helpers", Err(problem))],
    }
}

/// Only a running service knows of some faults, such as a rival poller.
async fn check_service(home: &Home, settings: &Settings) -> Vec<Check> {
    let Ok(client) = Client::connect(home) else {
        let free =
            listen(settings.bridge.port, "`bridge.port`").map(|_| "Free; the service is not running.".to_owned());
        return vec![Check::of("port", free)];
    };
    let asked = tokio::time::timeout(PATIENCE, client.get("/health/details")).await;
    let silent = |_| Err(Problem::new("no_answer", "The service does not answer.", "Restart it."));
    let health = asked.unwrap_or_else(silent).and_then(|details| {
        let Details { actors, .. } = decode(&details)?;
        let unwell = actors.iter().filter(|actor| matches!(actor.state, State::Failing | State::Stuck));
        let unwell = unwell.map(|actor| format!("{} ({})", actor.name, actor.code.as_deref().unwrap_or_default()));
        match unwell.collect::<Vec<_>>().join(", ") {
            names if names.is_empty() => Ok("Running, and healthy.".to_owned()),
            names => {
                let fix = "`codex-bridge status` gives each cause and its fix.";
                Err(Problem::new("unhealthy", format!("Running, but not healthy: {names}."), fix))
            }
        }
    });
    vec![Check::of("service", health)]
}
