use actix_web::http::StatusCode;
use actix_web::{HttpResponse, web};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::routes::routes;
use crate::actors::Addresses;
use crate::actors::health::Snapshot;
use crate::model::problem::Problem;
use crate::model::reply::Mode;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Details {
    pub ok: bool,
    pub version: String,
    pub mode: Mode,
    pub actors: Vec<Snapshot>,
}

routes!(Public: alive, ready);
routes!(Routes: all_actors, actor);

/// Whether the process serves
#[utoipa::path(get, path = "/health", responses((status = OK, description = "It does", body = Object)))]
async fn alive() -> HttpResponse {
    HttpResponse::Ok().json(json!({ "ok": true }))
}

/// The health of each actor
#[utoipa::path(get, path = "/health/details", responses((status = OK, description = "Healthy or not", body = Details)))]
async fn all_actors(service: web::Data<Addresses>) -> web::Json<Details> {
    web::Json(details(service).await)
}

async fn details(service: web::Data<Addresses>) -> Details {
    let actors = service.board.check(None).await;
    Details {
        ok: actors.iter().all(|actor| actor.healthy),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        mode: service.mode,
        actors,
    }
}

/// Whether every actor is healthy; 503 if not
#[utoipa::path(get, path = "/ready", responses((status = OK, description = "All are", body = Object)))]
async fn ready(service: web::Data<Addresses>) -> HttpResponse {
    if details(service).await.ok {
        return HttpResponse::Ok().json(json!({ "ok": true }));
    }
    let problem =
        Problem::new("not_ready", "Not every actor is healthy.", "`codex-bridge status` says which, and why.");
    HttpResponse::build(StatusCode::SERVICE_UNAVAILABLE).json(super::error::body(&problem))
}

/// The health of one actor
#[utoipa::path(
    get, path = "/health/actors/{name}",
    params(("name" = String, Path, example = "inbox")),
    responses((status = OK, description = "Healthy or not", body = Snapshot)),
)]
async fn actor(service: web::Data<Addresses>, name: web::Path<String>) -> Result<web::Json<Snapshot>, Problem> {
    let found = service.board.check(Some(&name)).await.pop();
    found
        .map(web::Json)
        .ok_or_else(|| Problem::new("not_found", "There is no such actor.", "/health/details lists them."))
}
