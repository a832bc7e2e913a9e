//! The API's description. It is built for each request, so an idle service holds none of it.

use actix_web::HttpResponse;
use serde_json::{Value, json};
use utoipa::{OpenApi, PartialSchema};

use super::error::Failure;
use super::routes::routes;
use super::{activity, bluebubbles, chat, console, health, metrics, notifications, operator, webhooks};

routes!(Routes: describe);

/// This description
#[utoipa::path(get, path = "/openapi.json", responses((status = OK, description = "OpenAPI 3.1", body = Object)))]
async fn describe() -> HttpResponse {
    HttpResponse::Ok().json(document())
}

fn document() -> Value {
    let groups: [(_, _, &[&str]); 14] = [
        ("operator", operator::Routes::openapi(), &["operator"]),
        ("health", health::Public::openapi(), &[]),
        ("health", health::Routes::openapi(), &["operator"]),
        ("health", metrics::Routes::openapi(), &["operator"]),
        ("notifications", notifications::Public::openapi(), &["events"]),
        ("notifications", notifications::Routes::openapi(), &["operator"]),
        ("bluebubbles", bluebubbles::Routes::openapi(), &["operator"]),
        ("console", console::Public::openapi(), &[]),
        ("console", console::Routes::openapi(), &["operator"]),
        ("console", chat::Routes::openapi(), &["operator"]),
        ("activity", activity::Public::openapi(), &[]),
        ("activity", activity::Routes::openapi(), &["operator", "view"]),
        ("webhooks", webhooks::Public::openapi(), &[]),
        ("description", Routes::openapi(), &["operator"]),
    ];
    let mut document = frame();
    for (tag, group, schemes) in groups {
        let group = json!(group);
        let security: Vec<Value> = schemes.iter().map(|&scheme| json!({ scheme: [] })).collect();
        for (path, method, mut operation) in operations(&group) {
            (operation["tags"], operation["security"]) = (json!([tag]), json!(security));
            let words = path.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
            operation["operationId"] = json!([method.as_str()].into_iter().chain(words).collect::<Vec<_>>().join("_"));
            for failures in ["4XX", "5XX"] {
                operation["responses"][failures] = json!({ "$ref": "#/components/responses/Failure" });
            }
            document["paths"][path][method] = operation;
        }
        for (name, schema) in group["components"]["schemas"].as_object().into_iter().flatten() {
            document["components"]["schemas"][name] = schema.clone();
        }
    }
    document
}

/// Each operation of a group, with its path and method.
fn operations(group: &Value) -> Vec<(String, String, Value)> {
    let mut operations = Vec::new();
    for (path, methods) in group["paths"].as_object().into_iter().flatten() {
        for (method, operation) in methods.as_object().into_iter().flatten() {
            let variants =
                bluebubbles::spell_out(path, operation).unwrap_or_else(|| vec![(path.clone(), operation.clone())]);
            operations.extend(variants.into_iter().map(|(path, operation)| (path, method.clone(), operation)));
        }
    }
    operations
}

fn frame() -> Value {
    let bearer = |description: &str| json!({ "type": "http", "scheme": "bearer", "description": description });
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "codex-bridge",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "It listens on loopback, and every request needs a loopback `Host`.",
        },
        "components": {
            "responses": { "Failure": {
                "description": "What went wrong, and the next step",
                "content": { "application/json": { "schema": Failure::schema() } },
            } },
            "securitySchemes": {
                "operator": bearer("The content of state/operator-token"),
                "events": bearer("The setting `notifications.secret`"),
                "view": { "type": "apiKey", "in": "query", "name": "token", "description": "The content of state/view-token" },
            },
        },
    })
}
