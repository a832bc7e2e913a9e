//! The console's page, its sign-in, and the operator routes that only it needs.

use std::time::Duration;

use actix_web::web::{Data, Path, Payload};
use actix_web::{HttpRequest, HttpResponse};
use bytes::Bytes;
use jiff::Timestamp;
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::watch;
use utoipa::ToSchema;

use super::guard::{Perimeter, bearer};
use super::lobby::Lobby;
use super::operator::{ok, reply_id};
use super::routes::routes;
use super::{events, pages};
use crate::actors::Addresses;
use crate::actors::activity::ListProjects;
use crate::actors::inbox::IsPaused;
use crate::actors::review::Find;
use crate::model::problem::Problem;
use crate::model::reply::{Capabilities, StyledText};
use crate::render;

/// Gathers a burst of commits into one event.
const SETTLING: Duration = Duration::from_millis(25);
const MAX_SIGN_IN_BYTES: usize = 1 << 20;

type Outcome = Result<HttpResponse, Problem>;

routes!(Public: page, sign_in);
routes!(Routes: link, projects, pause, changes, preview);

#[derive(Default, Deserialize, ToSchema)]
struct Attempt {
    code: String,
}

#[derive(Serialize, ToSchema)]
struct Preview {
    messages: Vec<StyledText>,
}

/// The console's page
#[utoipa::path(
    get, path = "/",
    responses((status = OK, description = "The page", body = String, content_type = "text/html")),
)]
async fn page() -> HttpResponse {
    pages::page(pages::CONSOLE)
}

/// Make a link that signs a browser in
///
/// A pass cannot ask for a link, or it would never end.
#[utoipa::path(post, path = "/console/link", responses((status = OK, description = "Its `url`", body = Object)))]
async fn link(perimeter: Data<Perimeter>, request: HttpRequest) -> Outcome {
    let given = bearer(request.headers()).unwrap_or_default();
    let operator = perimeter.operator.as_ref().filter(|operator| operator.has_token(given)).ok_or_else(|| {
        Problem::new("unauthorized", "Only the operator token can make a sign-in link.", "Run `codex-bridge open`.")
    })?;
    // A browser sends no fragment to any server.
    let url = format!("http://127.0.0.1:{}/#sign-in={}", perimeter.port, operator.new_code(Timestamp::now()));
    Ok(ok(json!({ "url": url })))
}

/// Exchange a link's code for a pass, which serves as a bearer token
#[utoipa::path(
    post, path = "/console/sign-in",
    request_body = Attempt,
    responses((status = OK, description = "The `pass`", body = Object)),
)]
async fn sign_in(perimeter: Data<Perimeter>, lobby: Data<Lobby>, payload: Payload) -> Outcome {
    let Attempt { code } =
        serde_json::from_slice(&lobby.read_body(payload, MAX_SIGN_IN_BYTES).await?).unwrap_or_default();
    let pass = perimeter.operator.as_ref().and_then(|operator| operator.redeem(&code, Timestamp::now()));
    let fix = "Run `codex-bridge open` for a new one.";
    let pass = pass.ok_or_else(|| Problem::new("unauthorized", "That link has been used, or has expired.", fix))?;
    Ok(ok(json!({ "pass": pass })))
}

/// The folders in which Codex has worked
#[utoipa::path(
    get, path = "/console/projects",
    responses((status = OK, description = "`projects` and `view_token`", body = Object)),
)]
async fn projects(service: Data<Addresses>, perimeter: Data<Perimeter>) -> Outcome {
    let projects = service.activity.send(ListProjects { first: service.workspace.clone() }).await??;
    Ok(ok(json!({ "projects": projects, "view_token": perimeter.view_token.expose_secret() })))
}

/// Whether the bridge is paused
#[utoipa::path(get, path = "/pause", responses((status = OK, description = "`paused`", body = Object)))]
async fn pause(service: Data<Addresses>) -> Outcome {
    Ok(ok(json!({ "paused": service.inbox.send(IsPaused).await?? })))
}

/// An event at once, and another whenever something stored has changed.
#[utoipa::path(
    get, path = "/console/changes",
    responses((status = OK, description = "Server-sent events", body = String, content_type = "text/event-stream")),
)]
async fn changes(service: Data<Addresses>) -> HttpResponse {
    let mut commits = service.commits.clone();
    commits.mark_changed();
    events::respond(commits, async |commits: &mut watch::Receiver<()>| {
        tokio::time::sleep(SETTLING).await;
        commits.changed().await.ok().map(|()| Bytes::from_static(b"event: change\ndata: {}\n\n"))
    })
}

/// The messages that a reply will become on its transport.
#[utoipa::path(
    get, path = "/pending/{id}/preview",
    params(("id" = String, Path, description = "The reply's number")),
    responses((status = OK, description = "In order", body = Preview)),
)]
async fn preview(service: Data<Addresses>, id: Path<String>) -> Outcome {
    let reply = service.review.send(Find(reply_id(&id)?)).await??;
    let transport = service.transports.iter().find(|link| link.name() == reply.conversation.transport);
    let limits = transport.map_or(Capabilities::BASIC, |link| link.capabilities);
    Ok(ok(Preview { messages: crate::blocking(move || render::reply_chunks(&reply, limits)).await }))
}
