//! The perimeter: the `Host` check, the bearer token, and bounded bodies.

use std::time::Duration;

use actix_web::body::MessageBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::header::{AUTHORIZATION, HOST};
use actix_web::middleware::Next;
use actix_web::{Error, web};
use secrecy::SecretString;

use crate::actors::transports::is_secret;
use crate::model::problem::Problem;

const BODY_DEADLINE: Duration = Duration::from_secs(10);

pub struct Perimeter {
    pub port: u16,
    pub token: SecretString,
}

/// A web page can point its own name at loopback, but cannot change the `Host` that it sends.
pub async fn require_local_host(
    perimeter: web::Data<Perimeter>,
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> Result<ServiceResponse<impl MessageBody>, Error> {
    let host = request.headers().get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default().to_ascii_lowercase();
    let name = host.strip_suffix(&format!(":{}", perimeter.port)).unwrap_or(&host);
    if !["127.0.0.1", "localhost", "[::1]"].contains(&name) {
        let fix = format!("Have the proxy send `Host: 127.0.0.1:{}`.", perimeter.port);
        return Err(Problem::new("wrong_host", "The Host header does not name this service on loopback.", fix).into());
    }
    next.call(request).await
}

pub async fn require_token(
    perimeter: web::Data<Perimeter>,
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> Result<ServiceResponse<impl MessageBody>, Error> {
    let credentials = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let is_operator = credentials.is_some_and(|(scheme, token)| {
        scheme.eq_ignore_ascii_case("bearer") && is_secret(token.trim().as_bytes(), &perimeter.token)
    });
    if !is_operator {
        let fix = "Send the content of state/operator-token as `Authorization: Bearer`.";
        return Err(Problem::new("unauthorized", "The operator token is missing or wrong.", fix).into());
    }
    next.call(request).await
}

pub async fn read_body(payload: web::Payload, max_bytes: usize) -> Result<web::Bytes, Problem> {
    match tokio::time::timeout(BODY_DEADLINE, payload.to_bytes_limited(max_bytes)).await {
        Ok(Ok(Ok(body))) => Ok(body),
        Ok(Err(_)) => {
            Err(Problem::new("too_large", format!("The body is over {} MiB.", max_bytes >> 20), "Send less."))
        }
        _ => Err(Problem::new(
            "invalid_request",
            format!("The body did not arrive within {BODY_DEADLINE:?}."),
            "Send it again.",
        )),
    }
}
