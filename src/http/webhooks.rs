use actix_web::{HttpRequest, HttpResponse, web};

use super::guard::read_body;
use crate::actors::Addresses;
use crate::actors::transports::Webhook;
use crate::model::problem::Problem;

const MAX_BODY_BYTES: usize = 1 << 20;

pub fn routes(routes: &mut web::ServiceConfig) {
    routes.service(web::resource("/webhook/{transport}").post(receive));
}

async fn receive(
    service: web::Data<Addresses>,
    name: web::Path<String>,
    request: HttpRequest,
    payload: web::Payload,
) -> Result<HttpResponse, Problem> {
    let found = service.transports.iter().find(|transport| transport.name() == *name);
    let transport =
        found.ok_or_else(|| Problem::new("not_found", "That transport is off.", "Add its section to config.toml."))?;
    let body = read_body(payload, MAX_BODY_BYTES).await?;
    let (headers, query) = (request.headers().clone(), request.query_string().to_owned());
    transport.webhook.send(Webhook { headers, query, body }).await??;
    // Telegram would execute a method named in the body.
    Ok(HttpResponse::Ok().finish())
}
