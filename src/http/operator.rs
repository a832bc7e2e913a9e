//! The operator's routes: asking, reviewing, retrying and approving.

use std::time::Duration;

use actix_web::http::StatusCode;
use actix_web::web::{Data, Path, Payload, Query};
use actix_web::{HttpResponse, ResponseError};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::openapi::{ObjectBuilder, Type};
use utoipa::{IntoParams, ToSchema};

use super::error;
use super::guard::read_body;
use super::routes::routes;
use crate::actors::Addresses;
use crate::actors::inbox::{Answer, Ask, AwaitAnswer, Dismiss, ListApprovals, ListAttention, Respond, Retry};
use crate::actors::review::{Confirm, Discard, Edit, ListPending, Relay};
use crate::actors::store::{AuditEntry, AuditPage, Confirmation, MessageRecord, ReplyChoice, Response};
use crate::model::approval::{Approval, Decision};
use crate::model::ids::{ApprovalCode, MessageKey, ReplyId};
use crate::model::message::{Conversation, MessageState};
use crate::model::problem::Problem;
use crate::model::reply::Reply;

/// A prompt at its limit, with every character written as a JSON escape.
const MAX_BODY_BYTES: usize = 16 << 20;
const LONGEST_WAIT_SECONDS: u64 = 3600;

type Service = Data<Addresses>;
type Outcome = Result<HttpResponse, Problem>;

routes!(
    Routes: ask, follow, list_pending, send, send_again, edit, discard, list_attention, retry, dismiss, show_relay,
    set_relay, list_approvals, approve, approve_for_session, deny, answer, audit,
);

#[derive(Serialize, ToSchema)]
struct Pending {
    pending: Vec<Reply>,
}

#[derive(Serialize, ToSchema)]
struct Attention {
    attention: Vec<MessageRecord>,
}

#[derive(Serialize, ToSchema)]
struct Approvals {
    approvals: Vec<Approval>,
}

#[derive(Serialize, ToSchema)]
struct Audit {
    audit: Vec<AuditEntry>,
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

#[derive(Deserialize, ToSchema)]
struct Consent {
    #[schema(schema_with = only_true)]
    confirm: bool,
}

fn only_true() -> ObjectBuilder {
    ObjectBuilder::new().schema_type(Type::Boolean).enum_values(Some([true]))
}

async fn require_confirmation(payload: Payload) -> Result<(), Problem> {
    match json_body(payload, "").await {
        Ok(Consent { confirm: true }) => Ok(()),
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

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Waiting {
    /// By default, and at most, an hour.
    wait_seconds: Option<u64>,
    /// Codes with commas between them. If given, any other approval ends the wait.
    known_approvals: Option<String>,
}

#[derive(Deserialize, ToSchema)]
struct Question {
    /// A prompt or a command.
    #[serde(alias = "text", alias = "message")]
    #[schema(min_length = 1, example = "Hello")]
    prompt: String,
}

/// Put a prompt to Codex, and wait for its answer
#[utoipa::path(
    post, path = "/ask",
    params(Waiting),
    request_body = Question,
    responses(
        (status = OK, description = "Answered", body = Answer),
        (status = ACCEPTED, description = "Not yet answered", body = Answer),
    ),
)]
async fn ask(service: Service, waiting: Query<Waiting>, payload: Payload) -> Outcome {
    let Question { prompt } = json_body(payload, r#"{"prompt":"Hello"}"#).await?;
    let key = service.inbox.send(Ask(prompt)).await??;
    follow(service, key.0.into(), waiting).await
}

/// Wait for the answer to an earlier prompt
#[utoipa::path(
    get, path = "/ask/{key}",
    params(("key" = String, Path, description = "The message's key"), Waiting),
    responses(
        (status = OK, description = "Answered", body = Answer),
        (status = ACCEPTED, description = "Not yet answered", body = Answer),
    ),
)]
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

/// The replies that are pending, failed or unknown
#[utoipa::path(get, path = "/pending", responses((status = OK, description = "Oldest first", body = Pending)))]
async fn list_pending(service: Service) -> Outcome {
    Ok(ok(Pending { pending: service.review.send(ListPending).await?? }))
}

/// Release a reply; doing so twice sends it once
#[utoipa::path(
    post, path = "/pending/{id}/send",
    params(("id" = String, Path, description = "The reply's number, or `latest`")),
    request_body = Consent,
    responses((status = OK, description = "The reply", body = Confirmation)),
)]
async fn send(service: Service, id: Path<String>, payload: Payload) -> Outcome {
    require_confirmation(payload).await?;
    let choice = if *id == "latest" { ReplyChoice::Latest } else { ReplyChoice::Id(reply_id(&id)?) };
    Ok(ok(service.review.send(Confirm(choice)).await??))
}

/// The same as `send`
#[utoipa::path(
    post, path = "/pending/{id}/retry",
    params(("id" = String, Path, description = "The reply's number, or `latest`")),
    request_body = Consent,
    responses((status = OK, description = "The reply", body = Confirmation)),
)]
async fn send_again(service: Service, id: Path<String>, payload: Payload) -> Outcome {
    send(service, id, payload).await
}

#[derive(Deserialize, ToSchema)]
struct Text {
    #[schema(min_length = 1)]
    text: String,
}

/// Replace a waiting reply's text
#[utoipa::path(
    post, path = "/pending/{id}/edit",
    params(("id" = String, Path, description = "The reply's number")),
    request_body = Text,
    responses((status = OK, description = "The reply", body = Reply)),
)]
async fn edit(service: Service, id: Path<String>, payload: Payload) -> Outcome {
    let Text { text } = json_body(payload, r#"{"text":"The new text"}"#).await?;
    Ok(ok(service.review.send(Edit(reply_id(&id)?, text)).await??))
}

/// Drop a waiting reply
#[utoipa::path(
    post, path = "/pending/{id}/discard",
    params(("id" = String, Path, description = "The reply's number")),
    responses((status = OK, description = "The reply", body = Reply)),
)]
async fn discard(service: Service, id: Path<String>) -> Outcome {
    Ok(ok(service.review.send(Discard(reply_id(&id)?)).await??))
}

/// The messages that were not answered
#[utoipa::path(
    get, path = "/transport-inbox/attention",
    responses((status = OK, description = "Oldest first", body = Attention)),
)]
async fn list_attention(service: Service) -> Outcome {
    Ok(ok(Attention { attention: service.inbox.send(ListAttention).await?? }))
}

/// Run a message that was not answered
#[utoipa::path(
    post, path = "/transport-inbox/{key}/retry",
    params(("key" = String, Path, description = "The message's key")),
    request_body = Consent,
    responses((status = OK, description = "The message", body = MessageRecord)),
)]
async fn retry(service: Service, key: Path<String>, payload: Payload) -> Outcome {
    require_confirmation(payload).await?;
    Ok(ok(service.inbox.send(Retry(MessageKey(key.into_inner()))).await??))
}

/// Drop a message that was not answered
#[utoipa::path(
    post, path = "/transport-inbox/{key}/dismiss",
    params(("key" = String, Path, description = "The message's key")),
    responses((status = OK, description = "The message", body = MessageRecord)),
)]
async fn dismiss(service: Service, key: Path<String>) -> Outcome {
    Ok(ok(service.inbox.send(Dismiss(MessageKey(key.into_inner()))).await??))
}

/// Codex's approvals and questions that wait
#[utoipa::path(get, path = "/approvals", responses((status = OK, description = "The list", body = Approvals)))]
async fn list_approvals(service: Service) -> Outcome {
    Ok(ok(Approvals { approvals: service.inbox.send(ListApprovals).await?? }))
}

/// Allow it once
#[utoipa::path(
    post, path = "/approvals/{code}/approve",
    params(("code" = String, Path, description = "The approval's code")),
    responses((status = OK, description = "The approval", body = Approval)),
)]
async fn approve(service: Service, code: Path<String>) -> Outcome {
    decide(service, code, Decision::Approve).await
}

/// Allow it, and the like of it for the session
#[utoipa::path(
    post, path = "/approvals/{code}/approve-for-session",
    params(("code" = String, Path, description = "The approval's code")),
    responses((status = OK, description = "The approval", body = Approval)),
)]
async fn approve_for_session(service: Service, code: Path<String>) -> Outcome {
    decide(service, code, Decision::ApproveForSession).await
}

/// Refuse it
#[utoipa::path(
    post, path = "/approvals/{code}/deny",
    params(("code" = String, Path, description = "The approval's code")),
    responses((status = OK, description = "The approval", body = Approval)),
)]
async fn deny(service: Service, code: Path<String>) -> Outcome {
    decide(service, code, Decision::Deny).await
}

async fn decide(service: Service, code: Path<String>, decision: Decision) -> Outcome {
    Ok(ok(service.inbox.send(Respond(ApprovalCode::typed(&code), Response::Decision(decision))).await??))
}

/// Answer a question, with a line for each field
#[utoipa::path(
    post, path = "/approvals/{code}/answer",
    params(("code" = String, Path, description = "The approval's code")),
    request_body = Text,
    responses((status = OK, description = "The question", body = Approval)),
)]
async fn answer(service: Service, code: Path<String>, payload: Payload) -> Outcome {
    let Text { text } = json_body(payload, r#"{"text":"The answer"}"#).await?;
    Ok(ok(service.inbox.send(Respond(ApprovalCode::typed(&code), Response::Typed(text))).await??))
}

/// The audit trail
#[utoipa::path(
    get, path = "/audit",
    params(AuditPage),
    responses((status = OK, description = "Newest first", body = Audit)),
)]
async fn audit(service: Service, Query(page): Query<AuditPage>) -> Outcome {
    Ok(ok(Audit { audit: service.inbox.send(page).await?? }))
}

#[derive(Deserialize, ToSchema)]
struct Wish {
    armed: bool,
    /// By default, the one on which the owner last wrote.
    transport: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct RelayState {
    armed: bool,
    conversation: Option<Conversation>,
}

/// Where answers to turns typed at the desk are forwarded
#[utoipa::path(get, path = "/relay", responses((status = OK, description = "The relay", body = RelayState)))]
async fn show_relay(service: Service) -> Outcome {
    relay(service, Relay::Show).await
}

/// Arm or disarm the task relay
#[utoipa::path(
    post, path = "/relay",
    request_body = Wish,
    responses((status = OK, description = "The relay", body = RelayState)),
)]
async fn set_relay(service: Service, payload: Payload) -> Outcome {
    let Wish { armed, transport } = json_body(payload, r#"{"armed":true}"#).await?;
    relay(service, if armed { Relay::Arm { transport } } else { Relay::Disarm }).await
}

async fn relay(service: Service, request: Relay) -> Outcome {
    let target = service.review.send(request).await??;
    Ok(ok(RelayState { armed: target.is_some(), conversation: target }))
}
