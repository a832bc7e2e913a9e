//! The perimeter: the `Host` check, the bearer token, and bounded bodies.

use std::time::Duration;

use actix_web::body::{BoxBody, MessageBody};
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::header::{AUTHORIZATION, HOST, HeaderMap};
use actix_web::middleware::Next;
use actix_web::{Error, web};
use jiff::Timestamp;
use secrecy::SecretString;

use super::sign_in::Operator;
use crate::actors::transports::is_secret;
use crate::model::problem::Problem;

const BODY_DEADLINE: Duration = Duration::from_secs(10);

pub struct Perimeter {
    pub port: u16,
    /// The overlay on its own has none.
    pub operator: Option<Operator>,
    pub view_token: SecretString,
}

impl Perimeter {
    fn is_operator(&self, request: &ServiceRequest) -> bool {
        let given = bearer(request.headers()).unwrap_or_default();
        self.operator.as_ref().is_some_and(|it| it.has_token(given) || it.has_pass(given, Timestamp::now()))
    }
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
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
    if !perimeter.is_operator(&request) {
        let fix = "Send the content of state/operator-token as `Authorization: Bearer`.";
        return Err(Problem::new("unauthorized", "The operator token is missing or wrong.", fix).into());
    }
    next.call(request).await
}

/// OBS can send no header, so this token may stand in the address. The operator's never counts there.
pub async fn require_view_token(
    perimeter: web::Data<Perimeter>,
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> Result<ServiceResponse<BoxBody>, Error> {
    let is_viewer = url::form_urlencoded::parse(request.query_string().as_bytes())
        .any(|(name, given)| name == "token" && is_secret(given.trim().as_bytes(), &perimeter.view_token));
    if !is_viewer && !perimeter.is_operator(&request) {
        let fix = "Use the address that `codex-bridge overlay` prints, or the one in the console.";
        let problem = Problem::new("unauthorized", "The address lacks the view's token, or has a wrong one.", fix);
        return Ok(request.error_response(problem));
    }
    Ok(next.call(request).await?.map_into_boxed_body())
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
