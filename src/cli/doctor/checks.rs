//! Each check by itself.

use std::time::Duration;

use futures_util::future::join_all;

use super::{Check, Finding};
use crate::actors::health::State;
use crate::actors::helpers::{self, Gather, Helper};
use crate::actors::store;
use crate::actors::transports::guide::Guide;
use crate::actors::transports::guides::GUIDES;
use crate::cli::client::Client;
use crate::cli::output::decode;
use crate::cli::process::listen;
use crate::codex::app;
use crate::codex::pool::{Launch, Pool};
use crate::http::Details;
use crate::model::message::OPERATOR;
use crate::model::problem::Problem;
use crate::settings::codex::app::AppSettings;
use crate::settings::draft::Draft;
use crate::settings::{Home, Settings, private};

const PATIENCE: Duration = Duration::from_secs(60);
const PROXY_VARIABLES: [&str; 6] = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"];

pub fn check_files(home: &Home) -> Finding {
    home.check()?;
    private::check_folder(&home.state()).map_err(|flaw| flaw.problem(&home.state()))?;
    home.operator_token().map(|_| "The home is closed to other users.".to_owned())
}

pub fn check_database(home: &Home) -> Finding {
    if !home.database().exists() {
        return Ok("None yet; the first start makes it.".to_owned());
    }
    store::check_integrity(&home.database()).map(|()| "Intact.".to_owned())
}

pub(super) fn check_proxy() -> Option<Check> {
    let name = PROXY_VARIABLES.iter().find(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()))?;
    let message = format!("{name} is set. Codex uses it, but the bridge reaches the chats directly.");
    let fix = "If this network has no other way out, allow the chat providers' hosts in its firewall.";
    Some(Check::warning("proxy", Problem::new("proxy_ignored", message, fix)))
}

pub(super) async fn check_parts(home: &Home, settings: &Settings, draft: &Draft) -> Vec<Check> {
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
    let health = client.health(PATIENCE).await.and_then(|details| {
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
