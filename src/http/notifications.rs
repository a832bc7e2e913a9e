//! Events from other programs. They have a secret of their own, which opens no other route.

use actix_web::http::header::{HeaderValue, RETRY_AFTER};
use actix_web::web::{self, Data, Payload, Query};
use actix_web::{HttpRequest, HttpResponse, ResponseError};
use serde::Deserialize;
use serde_json::json;

use super::guard::{bearer, read_body};
use crate::actors::Addresses;
use crate::actors::notifications::{NotificationsLink, Post};
use crate::actors::store::Admission;
use crate::actors::transports::is_secret;
use crate::model::notification::Listing;
use crate::model::problem::Problem;

const MAX_BODY_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
struct Named {
    source: Option<String>,
}

pub fn public_routes(routes: &mut web::ServiceConfig) {
    routes.service(web::resource("/events").post(receive));
}

pub fn routes(routes: &mut web::ServiceConfig) {
    routes.service(web::resource("/notifications").get(list));
}

fn switched_on(service: &Addresses) -> Result<&NotificationsLink, Problem> {
    let fix = "Add `[notifications]` with a `secret` to config.toml.";
    service.notifications.as_ref().ok_or_else(|| Problem::new("not_found", "Notifications are off.", fix))
}

async fn receive(
    service: Data<Addresses>,
    Query(Named { source }): Query<Named>,
    request: HttpRequest,
    payload: Payload,
) -> Result<HttpResponse, Problem> {
    let NotificationsLink { address: notifications, secret, .. } = switched_on(&service)?;
    let header = |name| request.headers().get(name).map(|value| value.as_bytes().trim_ascii());
    let presented = [bearer(request.headers()).map(str::as_bytes), header("x-bridge-secret")];
    if !presented.into_iter().flatten().any(|presented| is_secret(presented, secret)) {
        let fix = "Send `notifications.secret` as `Authorization: Bearer` or `X-Bridge-Secret`.";
        return Err(Problem::new("unauthorized", "The secret is missing or wrong.", fix));
    }
    let id = header("idempotency-key").map(|id| String::from_utf8_lossy(id).into_owned());
    let body = read_body(payload, MAX_BODY_BYTES).await?;
    Ok(match notifications.send(Post { source, id, body }).await?? {
        Admission::Stored { id, duplicate } => {
            HttpResponse::Accepted().json(json!({ "ok": true, "id": id, "duplicate": duplicate }))
        }
        Admission::Refused { problem, retry_after } => {
            let mut response = problem.error_response();
            response.headers_mut().insert(RETRY_AFTER, HeaderValue::from(retry_after.as_secs() + 1));
            response
        }
    })
}

async fn list(service: Data<Addresses>, Query(listing): Query<Listing>) -> Result<HttpResponse, Problem> {
    let notifications = &switched_on(&service)?.address;
    Ok(HttpResponse::Ok().json(json!({ "notifications": notifications.send(listing).await?? })))
}
