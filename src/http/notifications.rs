//! Events from other programs. They have a secret of their own, which opens no other route.

use actix_web::http::StatusCode;
use actix_web::http::header::{HeaderValue, RETRY_AFTER};
use actix_web::web::{Data, Payload, Query};
use actix_web::{HttpRequest, HttpResponse, ResponseError};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::guard::{bearer, read_body};
use super::operator::ok;
use super::routes::routes;
use crate::actors::Addresses;
use crate::actors::notifications::{NotificationsLink, Post};
use crate::actors::store::Admission;
use crate::actors::transports::is_secret;
use crate::model::notification::{Listing, Notification};
use crate::model::problem::Problem;

const MAX_BODY_BYTES: usize = 1 << 20;

routes!(Public: receive);
routes!(Routes: list);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Named {
    /// The program that it comes from.
    source: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Stored {
    id: i64,
    duplicate: bool,
}

#[derive(Serialize, ToSchema)]
struct Notifications {
    notifications: Vec<Notification>,
}

fn switched_on(service: &Addresses) -> Result<&NotificationsLink, Problem> {
    let fix = "Add `[notifications]` with a `secret` to config.toml.";
    service.notifications.as_ref().ok_or_else(|| Problem::new("not_found", "Notifications are off.", fix))
}

/// Hand in an event from another program, to be judged
#[utoipa::path(
    post, path = "/events",
    params(Named, ("Idempotency-Key" = Option<String>, Header, nullable = false)),
    request_body(content((Value = "application/json"), (String = "text/plain"))),
    responses((status = ACCEPTED, description = "It is on disk", body = Stored)),
)]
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
            let mut response = ok(Stored { id, duplicate });
            *response.status_mut() = StatusCode::ACCEPTED;
            response
        }
        Admission::Refused { problem, retry_after } => {
            let mut response = problem.error_response();
            response.headers_mut().insert(RETRY_AFTER, HeaderValue::from(retry_after.as_secs() + 1));
            response
        }
    })
}

/// The latest events, and what became of them
#[utoipa::path(
    get, path = "/notifications",
    params(Listing),
    responses((status = OK, description = "Newest first", body = Notifications)),
)]
async fn list(service: Data<Addresses>, Query(listing): Query<Listing>) -> Result<HttpResponse, Problem> {
    let notifications = &switched_on(&service)?.address;
    Ok(ok(Notifications { notifications: notifications.send(listing).await?? }))
}
