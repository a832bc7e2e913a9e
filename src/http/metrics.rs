//! Each actor's health in Prometheus's text format.

use actix_web::{HttpResponse, web};
use jiff::Timestamp;
use strum::VariantArray;

use super::routes::routes;
use crate::actors::Addresses;
use crate::actors::health::{Snapshot, State};

routes!(Routes: metrics);

/// A name, its meaning, and its value for an actor that has one. A counter's name ends in `_total`.
type Figure = (&'static str, &'static str, fn(&Snapshot) -> Option<f64>);

const FIGURES: [Figure; 7] = [
    ("healthy", "1 if it is idle or busy, else 0.", |actor| Some(f64::from(actor.healthy))),
    ("queue_depth", "The work that waits for it.", |actor| Some(actor.queue_depth as f64)),
    ("busy_seconds", "How long it has been busy without a break.", |actor| {
        Some(actor.busy_since.map_or(0.0, |since| Timestamp::now().duration_since(since).as_secs_f64().max(0.0)))
    }),
    ("latency_seconds", "The median time of its latest tasks.", |actor| Some(actor.latency_ms? / 1000.0)),
    ("tasks_total", "The tasks that it has finished.", |actor| Some(actor.tasks_done as f64)),
    ("task_seconds_total", "The time that those tasks took.", |actor| Some(actor.task_seconds)),
    ("restarts_total", "Its restarts after a panic.", |actor| Some(actor.restarts.into())),
];

/// Figures for each actor, for Prometheus
#[utoipa::path(get, path = "/metrics", responses((status = OK, description = "The text format", body = String)))]
async fn metrics(service: web::Data<Addresses>) -> HttpResponse {
    let actors = service.board.check(None).await;
    let build = format!(r#"version="{}",mode="{}""#, env!("CARGO_PKG_VERSION"), service.mode);
    let mut text = family("info", "The version and the mode.", [(build, 1.0)]);
    let states = actors.iter().flat_map(|actor| {
        State::VARIANTS
            .iter()
            .map(|state| (format!(r#"{},state="{state}""#, label(actor)), f64::from(*state == actor.state)))
    });
    text += &family("actor_state", "1 for the state that it is in, else 0.", states);
    for (name, help, value) in FIGURES {
        text += &family(
            &format!("actor_{name}"),
            help,
            actors.iter().filter_map(|actor| Some((label(actor), value(actor)?))),
        );
    }
    HttpResponse::Ok().content_type("text/plain; version=0.0.4; charset=utf-8").body(text)
}

fn label(actor: &Snapshot) -> String {
    format!(r#"actor="{}""#, actor.name.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n"))
}

fn family(name: &str, help: &str, samples: impl IntoIterator<Item = (String, f64)>) -> String {
    let (kind, name) = (if name.ends_with("_total") { "counter" } else { "gauge" }, format!("codex_bridge_{name}"));
    let samples: String = samples.into_iter().map(|(labels, value)| format!("{name}{{{labels}}} {value}\n")).collect();
    format!("# HELP {name} {help}\n# TYPE {name} {kind}\n{samples}")
}
