use actix_web::http::header::{ContentType, X_CONTENT_TYPE_OPTIONS};
use actix_web::{HttpRequest, HttpResponse, web};

use super::lobby::Lobby;
use crate::actors::Addresses;
use crate::actors::transports::{Acknowledgement, Webhook};
use crate::model::problem::Problem;

pub fn routes(routes: &mut web::ServiceConfig) {
    routes.service(web::resource("/webhook/{transport}").get(receive).post(receive));
}

async fn receive(
    service: web::Data<Addresses>,
    lobby: web::Data<Lobby>,
    name: web::Path<String>,
    request: HttpRequest,
    payload: web::Payload,
) -> Result<HttpResponse, Problem> {
    let found = service.transports.iter().find(|transport| transport.name() == *name);
    let transport =
        found.ok_or_else(|| Problem::new("not_found", "That transport is off.", "Add its section to config.toml."))?;
    let body = lobby.read_body(payload, transport.capabilities.max_webhook_bytes).await?;
    let (headers, query) = (request.headers().clone(), request.query_string().to_owned());
    let webhook = Webhook { method: request.method().clone(), headers, query, body };
    Ok(match transport.webhook.send(webhook).await?? {
        Acknowledgement::Empty => HttpResponse::Ok().finish(),
        // The text comes from the request, so no browser may take it for a page.
        Acknowledgement::Text(text) => HttpResponse::Ok()
            .content_type(ContentType::plaintext())
            .insert_header((X_CONTENT_TYPE_OPTIONS, "nosniff"))
            .body(text),
        Acknowledgement::Json(value) => HttpResponse::Ok().json(value),
    })
}
