//! The operator's routes: asking, reviewing, retrying and approving.

use std::time::Duration;

use actix_web::http::StatusCode;
use actix_web::web::{self, Data, Path, Payload, Query};
use actix_web::{HttpResponse, ResponseError};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::error;
use super::guard::read_body;
use crate::actors::Addresses;
use crate::actors::inbox::{Ask, AwaitAnswer, Dismiss, ListApprovals, ListAttention, Respond, Retry};
use crate::actors::review::{Confirm, Discard, Edit, ListPending, Relay};
use crate::actors::store::{AuditPage, ReplyChoice, Response};
use crate::model::approval::Decision;
use crate::model::ids::{ApprovalCode, MessageKey, ReplyId};
use crate::model::message::MessageState;
use crate::model::problem::Problem;

/// A prompt at its limit, with every character written as a JSON escape.
const MAX_BODY_BYTES: usize = 16 << 20;
const LONGEST_WAIT_SECONDS: u64 = 3600;

type Service = Data<Addresses>;
type Outcome = Result<HttpResponse, Problem>;

pub fn routes(routes: &mut web::ServiceConfig) {
    routes
        .service(web::resource("/ask").post(ask))
        .service(web::resource("/ask/{key}").get(follow))
        .service(web::resource("/pending").get(list_pending))
        .service(web::resource(["/pending/{id}/send", "/pending/{id}/retry"]).post(send))
        .service(web::resource("/pending/{id}/edit").post(edit))
        .service(web::resource("/pending/{id}/discard").post(discard))
        .service(web::resource("/transport-inbox/attention").get(list_attention))
        .service(web::resource("/transport-inbox/{key}/retry").post(retry))
        .service(web::resource("/transport-inbox/{key}/dismiss").post(dismiss))
        .service(web::resource("/relay").get(|service| relay(service, Relay::Show)).post(set_relay))
        .service(web::resource("/approvals").get(list_approvals))
        .service(
            web::resource("/approvals/{code}/approve").post(|service, code| decide(service, code, Decision::Approve)),
        )
        .service(
            web::resource("/approvals/{code}/approve-for-session")
                .post(|service, code| decide(service, code, Decision::ApproveForSession)),
        )
        .service(web::resource("/approvals/{code}/deny").post(|service, code| decide(service, code, Decision::Deny)))
        .service(web::resource("/approvals/{code}/answer").post(answer))
        .service(web::resource("/audit").get(audit));
}

/// Reads the body as JSON whatever its stated type, since `curl -d` states another.
pub async fn json_body<T: DeserializeOwned>(payload: Payload, example: &str) -> Result<T, Problem> {
    let body = read_body(payload, MAX_BODY_BYTES).await?;
    serde_json::from_slice(&body).map_err(|error| {
        // serde's own message would quote the value.
        let what = if error.is_data() { "lacks a field or has one of the wrong type" } else { "is not JSON" };
        let message = format!("The body {what} (line {}, column {}).", error.line(), error.column());
        Problem::new("invalid_request", message, format!("Send JSON such as {example}."))
    })
}

async fn require_confirmation(payload: Payload) -> Result<(), Problem> {
    match json_body::<serde_json::Value>(payload, "").await {
        Ok(body) if body["confirm"] == true => Ok(()),
        _ => Err(Problem::new(
            "confirmation_required",
            "Nothing was done without a confirmation.",
            r#"Send {"confirm":true}."#,
        )),
    }
}

pub fn ok(value: impl Serialize) -> HttpResponse {
    let mut body = json!(value);
    body["ok"] = json!(true);
    HttpResponse::Ok().json(body)
}

#[derive(Deserialize)]
struct Waiting {
    wait_seconds: Option<u64>,
    /// Codes with commas between them. If given, any other approval ends the wait.
    known_approvals: Option<String>,
}

async fn ask(service: Service, waiting: Query<Waiting>, payload: Payload) -> Outcome {
    #[derive(Deserialize)]
    struct Question {
        #[serde(alias = "text", alias = "message")]
        prompt: String,
    }
    let Question { prompt } = json_body(payload, r#"{"prompt":"Hello"}"#).await?;
    let key = service.inbox.send(Ask(prompt)).await??;
    follow(service, key.0.into(), waiting).await
}

async fn follow(service: Service, key: Path<String>, Query(waiting): Query<Waiting>) -> Outcome {
    let request = AwaitAnswer {
        key: MessageKey(key.into_inner()),
        patience: Duration::from_secs(waiting.wait_seconds.unwrap_or(u64::MAX).min(LONGEST_WAIT_SECONDS)),
        known_approvals: waiting.known_approvals.map(|codes| codes.split(',').map(ApprovalCode::typed).collect()),
    };
    let answer = service.inbox.send(request).await??;
    if let Some(problem) = &answer.problem {
        let mut body = error::body(problem);
        (body["key"], body["reply"]) = (json!(answer.key), json!(answer.reply));
        return Ok(HttpResponse::build(problem.status_code()).json(body));
    }
    let mut response = ok(&answer);
    if answer.state != MessageState::Completed {
        *response.status_mut() = StatusCode::ACCEPTED;
    }
    Ok(response)
}

pub fn reply_id(text: &str) -> Result<ReplyId, Problem> {
    let invalid =
        |_| Problem::new("not_found", "A reply is named by its number.", "`codex-bridge pending` lists them.");
    text.parse().map(ReplyId).map_err(invalid)
}

async fn list_pending(service: Service) -> Outcome {
    Ok(ok(json!({ "pending": service.review.send(ListPending).await?? })))
}

async fn send(service: Service, id: Path<String>, payload: Payload) -> Outcome {
    require_confirmation(payload).await?;
    let choice = if *id == "latest" { ReplyChoice::Latest } else { ReplyChoice::Id(reply_id(&id)?) };
    Ok(ok(service.review.send(Confirm(choice)).await??))
}

#[derive(Deserialize)]
struct Text {
    text: String,
}

async fn edit(service: Service, id: Path<String>, payload: Payload) -> Outcome {
    let Text { text } = json_body(payload, r#"{"text":"The new text"}"#).await?;
    Ok(ok(service.review.send(Edit(reply_id(&id)?, text)).await??))
}

async fn discard(service: Service, id: Path<String>) -> Outcome {
    Ok(ok(service.review.send(Discard(reply_id(&id)?)).await??))
}

async fn list_attention(service: Service) -> Outcome {
    Ok(ok(json!({ "attention": service.inbox.send(ListAttention).await?? })))
}

async fn retry(service: Service, key: Path<String>, payload: Payload) -> Outcome {
    require_confirmation(payload).await?;
    Ok(ok(service.inbox.send(Retry(MessageKey(key.into_inner()))).await??))
}

async fn dismiss(service: Service, key: Path<String>) -> Outcome {
    Ok(ok(service.inbox.send(Dismiss(MessageKey(key.into_inner()))).await??))
}

async fn list_approvals(service: Service) -> Outcome {
    Ok(ok(json!({ "approvals": service.inbox.send(ListApprovals).await?? })))
}

async fn decide(service: Service, code: Path<String>, decision: Decision) -> Outcome {
    Ok(ok(service.inbox.send(Respond(ApprovalCode::typed(&code), Response::Decision(decision))).await??))
}

async fn answer(service: Service, code: Path<String>, payload: Payload) -> Outcome {
    let Text { text } = json_body(payload, r#"{"text":"The answer"}"#).await?;
    Ok(ok(service.inbox.send(Respond(ApprovalCode::typed(&code), Response::Typed(text))).await??))
}

async fn audit(service: Service, Query(page): Query<AuditPage>) -> Outcome {
    Ok(ok(json!({ "audit": service.inbox.send(page).await?? })))
}

async fn set_relay(service: Service, payload: Payload) -> Outcome {
    #[derive(Deserialize)]
    struct Wish {
        armed: bool,
        transport: Option<String>,
    }
    let Wish { armed, transport } = json_body(payload, r#"{"armed":true}"#).await?;
    relay(service, if armed { Relay::Arm { transport } } else { Relay::Disarm }).await
}

async fn relay(service: Service, request: Relay) -> Outcome {
    let target = service.review.send(request).await??;
    Ok(ok(json!({ "armed": target.is_some(), "conversation": target })))
}
