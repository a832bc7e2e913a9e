//! Every error is JSON with a code, a sentence and the next step.

use actix_web::body::MessageBody;
use actix_web::dev::ServiceResponse;
use actix_web::http::StatusCode;
use actix_web::http::header::{ALLOW, CONTENT_TYPE};
use actix_web::middleware::{ErrorHandlerResponse, ErrorHandlers};
use actix_web::{HttpResponse, ResponseError};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::model::problem::Problem;

#[derive(Serialize, ToSchema)]
pub struct Failure<'a> {
    /// Always false.
    ok: bool,
    /// For programs.
    code: &'a str,
    message: &'a str,
    fix: &'a str,
}

pub fn body(Problem { code, message, fix }: &Problem) -> Value {
    json!(Failure { ok: false, code, message, fix })
}

impl ResponseError for Problem {
    fn status_code(&self) -> StatusCode {
        match self.code.as_str() {
            "invalid_request" | "confirmation_required" | "file_refused" => StatusCode::BAD_REQUEST,
            "unauthorized" => StatusCode::UNAUTHORIZED,
            "wrong_host" | "forbidden" => StatusCode::FORBIDDEN,
            "not_found" => StatusCode::NOT_FOUND,
            "wrong_method" => StatusCode::METHOD_NOT_ALLOWED,
            "wrong_state" | "stale_approval" | "chat_changed" => StatusCode::CONFLICT,
            "too_large" => StatusCode::PAYLOAD_TOO_LARGE,
            "queue_full" | "usage_limit" | "rate_limited" => StatusCode::TOO_MANY_REQUESTS,
            "private_api_missing" | "not_supported" => StatusCode::NOT_IMPLEMENTED,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    fn error_response(&self) -> HttpResponse {
        HttpResponse::build(self.status_code()).json(body(self))
    }
}

/// Rewrites the framework's own errors, such as an unknown path or a malformed query.
pub fn as_json<B: MessageBody + 'static>() -> ErrorHandlers<B> {
    ErrorHandlers::new().default_handler(|response: ServiceResponse<B>| {
        if response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == "application/json") {
            return Ok(ErrorHandlerResponse::Response(response.map_into_left_body()));
        }
        let status = response.status();
        let (code, message) = match status {
            StatusCode::NOT_FOUND => ("not_found", "There is no such route."),
            StatusCode::METHOD_NOT_ALLOWED => ("wrong_method", "This route does not take that method."),
            _ => ("invalid_request", "The request's path or query cannot be read."),
        };
        let problem = Problem::new(code, message, "docs/api.md lists the routes.");
        let mut rewritten = HttpResponse::build(status);
        if let Some(methods) = response.headers().get(ALLOW) {
            rewritten.insert_header((ALLOW, methods));
        }
        let rewritten = response.into_response(rewritten.json(body(&problem)));
        Ok(ErrorHandlerResponse::Response(rewritten.map_into_right_body()))
    })
}
