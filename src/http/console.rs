//! The console's page, its sign-in, and the operator routes that only it needs.

use std::time::Duration;

use actix_web::web::{self, Data, Path, Payload};
use actix_web::{HttpRequest, HttpResponse};
use bytes::Bytes;
use jiff::Timestamp;
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::watch;

use super::guard::{Perimeter, bearer};
use super::lobby::Lobby;
use super::operator::{ok, reply_id};
use super::{events, pages};
use crate::actors::Addresses;
use crate::actors::activity::ListProjects;
use crate::actors::inbox::IsPaused;
use crate::actors::review::Find;
use crate::model::problem::Problem;
use crate::model::reply::Capabilities;
use crate::render;

/// Gathers a burst of commits into one event.
const SETTLING: Duration = Duration::from_millis(25);
const MAX_SIGN_IN_BYTES: usize = 1 << 20;

type Outcome = Result<HttpResponse, Problem>;

pub fn public_routes(routes: &mut web::ServiceConfig) {
    routes.service(web::resource("/").get(async || pages::page(pages::CONSOLE)));
    routes.service(web::resource("/console/sign-in").post(sign_in));
}

pub fn routes(routes: &mut web::ServiceConfig) {
    routes
        .service(web::resource("/console/link").post(link))
        .service(web::resource("/console/projects").get(projects))
        .service(web::resource("/console/changes").get(changes))
        .service(web::resource("/pause").get(pause))
        .service(web::resource("/pending/{id}/preview").get(preview));
}

/// A pass cannot ask for a link, or it would never end.
async fn link(perimeter: Data<Perimeter>, request: HttpRequest) -> Outcome {
    let given = bearer(request.headers()).unwrap_or_default();
    let operator = perimeter.operator.as_ref().filter(|operator| operator.has_token(given)).ok_or_else(|| {
        Problem::new("unauthorized", "Only the operator token can make a sign-in link.", "Run `codex-bridge open`.")
    })?;
    // A browser sends no fragment to any server.
    let url = format!("http://127.0.0.1:{}/#sign-in={}", perimeter.port, operator.new_code(Timestamp::now()));
    Ok(ok(json!({ "url": url })))
}

async fn sign_in(perimeter: Data<Perimeter>, lobby: Data<Lobby>, payload: Payload) -> Outcome {
    #[derive(Default, Deserialize)]
    struct Attempt {
        code: String,
    }
    let Attempt { code } =
        serde_json::from_slice(&lobby.read_body(payload, MAX_SIGN_IN_BYTES).await?).unwrap_or_default();
    let pass = perimeter.operator.as_ref().and_then(|operator| operator.redeem(&code, Timestamp::now()));
    let fix = "Run `codex-bridge open` for a new one.";
    let pass = pass.ok_or_else(|| Problem::new("unauthorized", "That link has been used, or has expired.", fix))?;
    Ok(ok(json!({ "pass": pass })))
}

async fn projects(service: Data<Addresses>, perimeter: Data<Perimeter>) -> Outcome {
    let projects = service.activity.send(ListProjects { first: service.workspace.clone() }).await??;
    Ok(ok(json!({ "projects": projects, "view_token": perimeter.view_token.expose_secret() })))
}

async fn pause(service: Data<Addresses>) -> Outcome {
    Ok(ok(json!({ "paused": service.inbox.send(IsPaused).await?? })))
}

/// An event at once, and another whenever something stored has changed.
async fn changes(service: Data<Addresses>) -> HttpResponse {
    let mut commits = service.commits.clone();
    commits.mark_changed();
    events::respond(commits, async |commits: &mut watch::Receiver<()>| {
        tokio::time::sleep(SETTLING).await;
        commits.changed().await.ok().map(|()| Bytes::from_static(b"event: change\ndata: {}\n\n"))
    })
}

/// The messages that a reply will become on its transport.
async fn preview(service: Data<Addresses>, id: Path<String>) -> Outcome {
    let reply = service.review.send(Find(reply_id(&id)?)).await??;
    let transport = service.transports.iter().find(|link| link.name() == reply.conversation.transport);
    let limits = transport.map_or(Capabilities::BASIC, |link| link.capabilities);
    Ok(ok(json!({ "messages": crate::blocking(move || render::reply_chunks(&reply, limits)).await })))
}
