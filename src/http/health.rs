use actix_web::http::StatusCode;
use actix_web::{HttpResponse, web};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::actors::Addresses;
use crate::actors::health::Snapshot;
use crate::model::problem::Problem;
use crate::model::reply::Mode;

#[derive(Serialize, Deserialize)]
pub struct Details {
    pub ok: bool,
    pub version: String,
    pub mode: Mode,
    pub actors: Vec<Snapshot>,
}

pub fn public_routes(routes: &mut web::ServiceConfig) {
    routes.service(web::resource("/health").get(async || HttpResponse::Ok().json(json!({ "ok": true }))));
    routes.service(web::resource("/ready").get(ready));
}

pub fn routes(routes: &mut web::ServiceConfig) {
    routes.service(web::resource("/health/details").get(async |service| web::Json(details(service).await)));
    routes.service(web::resource("/health/actors/{name}").get(actor));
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

async fn ready(service: web::Data<Addresses>) -> HttpResponse {
    if details(service).await.ok {
        return HttpResponse::Ok().json(json!({ "ok": true }));
    }
    let problem =
        Problem::new("not_ready", "Not every actor is healthy.", "`codex-bridge status` says which, and why.");
    HttpResponse::build(StatusCode::SERVICE_UNAVAILABLE).json(super::error::body(&problem))
}

async fn actor(service: web::Data<Addresses>, name: web::Path<String>) -> Result<web::Json<Snapshot>, Problem> {
    let found = service.board.check(Some(&name)).await.pop();
    found
        .map(web::Json)
        .ok_or_else(|| Problem::new("not_found", "There is no such actor.", "/health/details lists them."))
}
