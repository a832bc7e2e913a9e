//! The activity view's routes, which the service and `codex-bridge overlay` share.

use actix::Addr;
use actix_web::middleware::from_fn;
use actix_web::web::{self, Data, Query};
use actix_web::{HttpResponse, Resource};
use serde::Deserialize;
use serde_json::json;

use super::{events, guard, pages};
use crate::actors::activity::{Activity, CheckCatalog, Feed, Watch};
use crate::model::problem::Problem;

type Hub = Data<Addr<Activity>>;
type Outcome = Result<HttpResponse, Problem>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wanted {
    project: String,
    session: String,
    asset: String,
}

pub fn routes(routes: &mut web::ServiceConfig) {
    let private: [Resource; 4] = [
        web::resource("/widget").get(widget),
        web::resource("/api/activity").get(snapshot),
        web::resource("/api/activity/stream").get(stream),
        web::resource("/api/media").get(media),
    ];
    for resource in private {
        routes.service(resource.wrap(from_fn(guard::require_view_token)));
    }
    routes.service(web::resource("/healthz").get(catalog));
    routes.service(web::resource("/assets/{name}").get(pages::asset));
}

/// The address of the panel, for OBS.
pub fn widget_address(port: u16, project: &str, token: &str) -> String {
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    format!("http://127.0.0.1:{port}/widget?{}", query.extend_pairs([("project", project), ("token", token)]).finish())
}

async fn feed(hub: &Hub, wanted: &Wanted, is_stream: bool) -> Result<Feed, Problem> {
    hub.send(Watch { project: wanted.project.clone(), is_stream }).await?
}

/// OBS does not load a page again that failed, so a full house is left to the page's own retries.
async fn widget(hub: Hub, wanted: Query<Wanted>) -> Outcome {
    match feed(&hub, &wanted, false).await {
        Err(problem) if problem.code == "invalid_request" => Err(problem),
        _ => Ok(pages::page(pages::WIDGET)),
    }
}

async fn snapshot(hub: Hub, wanted: Query<Wanted>) -> Outcome {
    Ok(HttpResponse::Ok().content_type("application/json").streaming(feed(&hub, &wanted, false).await?.snapshot()))
}

async fn stream(hub: Hub, wanted: Query<Wanted>) -> Outcome {
    Ok(events::respond(feed(&hub, &wanted, true).await?, Feed::next_part))
}

async fn media(hub: Hub, wanted: Query<Wanted>) -> Outcome {
    let (mime, bytes) = feed(&hub, &wanted, false).await?.media(&wanted.session, &wanted.asset).await?;
    Ok(HttpResponse::Ok().content_type(mime).body(bytes))
}

async fn catalog(hub: Hub) -> Outcome {
    hub.send(CheckCatalog).await??;
    Ok(HttpResponse::Ok().json(json!({ "ok": true })))
}
