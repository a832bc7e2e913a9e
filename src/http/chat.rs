//! The local chat's routes.

use std::path::PathBuf;

use actix_web::HttpResponse;
use actix_web::web::{Data, Path, Payload, Query};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::IntoParams;

use super::guard::read_body;
use super::operator::{json_body, ok, reply_id};
use super::routes::routes;
use super::transfers::Transfers;
use crate::actors::Addresses;
use crate::actors::review::Find;
use crate::actors::store::ChatLine;
use crate::actors::transports::local::{CAPABILITIES, ListLines, OpenFile, Say, Upload};
use crate::model::media::{FileSource, MAX_FILE_BYTES, OutgoingFile, SavedFile, is_picture};
use crate::model::problem::Problem;
use crate::render::web::markup;

type Service = Data<Addresses>;
type Outcome = Result<HttpResponse, Problem>;

routes!(Routes: list, say, uploaded_file, upload, reply_file);

fn as_json(line: &ChatLine) -> Value {
    match line {
        ChatLine::Owners { key, at, content, state } => {
            let saved = content.attachments.iter().filter_map(|file| Some((&file.name, file.saved.as_ref()?)));
            let files: Vec<Value> = saved.map(|(name, file)| json!({ "name": name, "path": file.path })).collect();
            json!({ "id": key, "kind": "owner", "at": at, "text": content.text, "state": state, "files": files })
        }
        ChatLine::Bridges(reply, approval, buttons) => json!({
            "id": reply.id.to_string(),
            "kind": reply.kind,
            "at": reply.created_at,
            "text": reply.text,
            "markup": markup(&reply.text),
            "file": reply.file,
            "approval": approval,
            "buttons": CAPABILITIES.buttons.fit(buttons.clone()),
        }),
    }
}

/// The local chat's latest lines
#[utoipa::path(get, path = "/chat", responses((status = OK, description = "`chat`, oldest first", body = Object)))]
async fn list(service: Service) -> Outcome {
    let lines = service.local.send(ListLines).await??;
    Ok(ok(crate::blocking(move || json!({ "chat": lines.iter().map(as_json).collect::<Vec<_>>() })).await))
}

/// Write in the local chat
#[utoipa::path(
    post, path = "/chat",
    request_body = Say,
    responses((status = OK, description = "The message's `key`", body = Object)),
)]
async fn say(service: Service, payload: Payload) -> Outcome {
    let message: Say = json_body(payload, r#"{"text":"Hello"}"#).await?;
    Ok(ok(json!({ "key": service.local.send(message).await?? })))
}

/// Keep a file for a message in the local chat
#[utoipa::path(
    post, path = "/chat/files",
    request_body(content_type = "application/octet-stream"),
    responses((status = OK, description = "Where it is", body = SavedFile)),
)]
async fn upload(service: Service, transfers: Data<Transfers>, payload: Payload) -> Outcome {
    let _place = transfers.place().await;
    Ok(ok(service.local.send(Upload(read_body(payload, MAX_FILE_BYTES as usize).await?)).await??))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Managed {
    #[param(value_type = String)]
    path: PathBuf,
}

/// A file in the managed folder
#[utoipa::path(
    get, path = "/chat/files",
    params(Managed),
    responses((status = OK, description = "The file", content_type = "*/*")),
)]
async fn uploaded_file(
    service: Service,
    transfers: Data<Transfers>,
    Query(Managed { path }): Query<Managed>,
) -> Outcome {
    download(service, &transfers, OutgoingFile { source: FileSource::Managed, path }).await
}

/// The file that a reply carries
#[utoipa::path(
    get, path = "/replies/{id}/file",
    params(("id" = String, Path, description = "The reply's number")),
    responses((status = OK, description = "The file", content_type = "*/*")),
)]
async fn reply_file(service: Service, transfers: Data<Transfers>, id: Path<String>) -> Outcome {
    let file = service.review.send(Find(reply_id(&id)?)).await??.file;
    let file = file.ok_or_else(|| Problem::new("not_found", "That reply has no file.", "Check its number."))?;
    download(service, &transfers, file).await
}

/// Only a picture keeps its type, so that no file can open as a page of the console's origin.
async fn download(service: Service, transfers: &Transfers, file: OutgoingFile) -> Outcome {
    let load = async move {
        let file = service.local.send(OpenFile(file)).await??;
        Ok((if is_picture(file.mime) { file.mime } else { "application/octet-stream" }, file.bytes))
    };
    transfers.download(load).await
}
