use actix::Recipient;
use actix_web::http::header::{ContentType, X_CONTENT_TYPE_OPTIONS};
use actix_web::{HttpRequest, HttpResponse, web};

use super::lobby::Lobby;
use super::routes::routes;
use crate::actors::Addresses;
use crate::actors::transports::{Acknowledgement, Webhook};
use crate::model::problem::Problem;
use crate::model::reply::Capabilities;

routes!(Public: receive);

/// A provider's events, in its own format and with its own proof
#[utoipa::path(
    method(get, post), path = "/webhook/{transport}",
    params(("transport" = String, Path, description = "The name of its section in config.toml")),
    responses((status = OK, description = "Stored or ignored, in the form that the provider expects")),
)]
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
    pass_on(&transport.webhook, transport.capabilities.max_webhook_bytes, &lobby, request, payload).await
}

/// One transport's route, for whatever stands in for it during set-up.
pub fn lone_route(routes: &mut web::ServiceConfig, name: &str, to: Recipient<Webhook>) {
    let receive = move |lobby: web::Data<Lobby>, request, payload| {
        let to = to.clone();
        async move { pass_on(&to, Capabilities::BASIC.max_webhook_bytes, &lobby, request, payload).await }
    };
    routes.app_data(web::Data::new(Lobby::default()));
    routes.service(web::resource(format!("/webhook/{name}")).get(receive.clone()).post(receive));
}

async fn pass_on(
    to: &Recipient<Webhook>,
    max_bytes: usize,
    lobby: &Lobby,
    request: HttpRequest,
    payload: web::Payload,
) -> Result<HttpResponse, Problem> {
    let body = lobby.read_body(payload, max_bytes).await?;
    let (headers, query) = (request.headers().clone(), request.query_string().to_owned());
    let webhook = Webhook { method: request.method().clone(), headers, query, body };
    Ok(match to.send(webhook).await?? {
        Acknowledgement::Empty => HttpResponse::Ok().finish(),
        // The text comes from the request, so no browser may take it for a page.
        Acknowledgement::Text(text) => HttpResponse::Ok()
            .content_type(ContentType::plaintext())
            .insert_header((X_CONTENT_TYPE_OPTIONS, "nosniff"))
            .body(text),
        Acknowledgement::Json(value) => HttpResponse::Ok().json(value),
    })
}
