//! The activity view's routes, which the service and `codex-bridge overlay` share.

use actix::Addr;
use actix_web::HttpResponse;
use actix_web::middleware::from_fn;
use actix_web::web::{self, Data, Query};
use serde::Deserialize;
use serde_json::json;
use utoipa::IntoParams;

use super::routes::routes;
use super::transfers::Transfers;
use super::{events, guard, pages};
use crate::actors::activity::{Activity, CheckCatalog, Feed, Watch};
use crate::model::problem::Problem;

type Hub = Data<Addr<Activity>>;
type Outcome = Result<HttpResponse, Problem>;

routes!(Public: catalog, asset);
routes!(Routes: widget, snapshot, stream, media);

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
struct Wanted {
    /// The absolute path of the folder in which Codex works.
    #[param(required = true)]
    project: String,
    /// With `asset`, names an attachment.
    session: String,
    asset: String,
}

pub fn all_routes(routes: &mut web::ServiceConfig) {
    for resource in Routes::resources() {
        routes.service(resource.wrap(from_fn(guard::require_view_token)));
    }
    routes.service(Public::resources());
}

/// The address of the panel, for OBS.
pub fn widget_address(port: u16, project: &str, token: &str) -> String {
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    format!("http://127.0.0.1:{port}/widget?{}", query.extend_pairs([("project", project), ("token", token)]).finish())
}

async fn feed(hub: &Hub, wanted: &Wanted, is_stream: bool) -> Result<Feed, Problem> {
    hub.send(Watch { project: wanted.project.clone(), is_stream }).await?
}

/// The activity panel, for OBS
#[utoipa::path(
    get, path = "/widget",
    params(Wanted),
    responses((status = OK, description = "The page", body = String, content_type = "text/html")),
)]
async fn widget(hub: Hub, wanted: Query<Wanted>) -> Outcome {
    // OBS does not load a page again that failed, so a full house is left to the page's own retries.
    match feed(&hub, &wanted, false).await {
        Err(problem) if problem.code == "invalid_request" => Err(problem),
        _ => Ok(pages::page(pages::WIDGET)),
    }
}

/// The transcript of a project's latest task
#[utoipa::path(
    get, path = "/api/activity",
    params(Wanted),
    responses((status = OK, description = "See docs/activity.md", body = Object)),
)]
async fn snapshot(hub: Hub, wanted: Query<Wanted>) -> Outcome {
    Ok(HttpResponse::Ok().content_type("application/json").streaming(feed(&hub, &wanted, false).await?.snapshot()))
}

/// The transcript, and then each change to it
#[utoipa::path(
    get, path = "/api/activity/stream",
    params(Wanted),
    responses((status = OK, description = "Server-sent events", body = String, content_type = "text/event-stream")),
)]
async fn stream(hub: Hub, wanted: Query<Wanted>) -> Outcome {
    Ok(events::respond(feed(&hub, &wanted, true).await?, Feed::next_part))
}

/// An attachment in the transcript
#[utoipa::path(
    get, path = "/api/media",
    params(Wanted),
    responses((status = OK, description = "The file", content_type = "*/*")),
)]
async fn media(hub: Hub, transfers: Data<Transfers>, wanted: Query<Wanted>) -> Outcome {
    let feed = feed(&hub, &wanted, false).await?;
    let load = async move { feed.media(&wanted.session, &wanted.asset).await.map(|(mime, it)| (mime, it.into())) };
    transfers.download(load).await
}

/// Whether Codex's list of tasks can be read
#[utoipa::path(get, path = "/healthz", responses((status = OK, description = "It can", body = Object)))]
async fn catalog(hub: Hub) -> Outcome {
    hub.send(CheckCatalog).await??;
    Ok(HttpResponse::Ok().json(json!({ "ok": true })))
}

/// A page's script, style sheet or icon
#[utoipa::path(
    get, path = "/assets/{name}",
    params(("name" = String, Path, example = "base.css")),
    responses((status = OK, description = "The file", content_type = "*/*")),
)]
async fn asset(name: web::Path<String>) -> HttpResponse {
    pages::asset(&name)
}
