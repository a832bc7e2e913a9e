//! The pages and what they load, all compiled in. None of it holds anything private.

use actix_web::HttpResponse;
use actix_web::middleware::DefaultHeaders;

pub const CONSOLE: &str = include_str!("web/console.html");
pub const WIDGET: &str = include_str!("web/widget.html");

macro_rules! assets {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("web/", $name)))),*] };
}

const ASSETS: &[(&str, &str)] = assets![
    "base.css",
    "panel.css",
    "dom.js",
    "markup.js",
    "stream.js",
    "entry.js",
    "scroller.js",
    "panel.js",
    "widget.js",
    "console.css",
    "icon.svg",
    "theme.js",
    "console.js",
    "api.js",
    "parts.js",
    "icons.js",
    "approval.js",
    "question.js",
    "chat.js",
    "composer.js",
    "queues.js",
    "flow.js",
    "watch.js",
    "audit.js"
];

/// Even if text became markup, it could run nothing and load nothing from elsewhere.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; \
    media-src 'self' blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

/// For every answer.
pub fn headers() -> DefaultHeaders {
    DefaultHeaders::new()
        .add(("cache-control", "no-store"))
        .add(("x-content-type-options", "nosniff"))
        .add(("referrer-policy", "no-referrer"))
        .add(("cross-origin-resource-policy", "same-origin"))
}

pub fn page(html: &'static str) -> HttpResponse {
    HttpResponse::Ok()
        .content_type("text/html; charset=utf-8")
        .insert_header(("content-security-policy", POLICY))
        .body(html)
}

pub fn asset(name: &str) -> HttpResponse {
    let Some((name, text)) = ASSETS.iter().find(|(known, _)| *known == name) else {
        return HttpResponse::NotFound().finish();
    };
    let mime = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    HttpResponse::Ok().content_type(mime).body(*text)
}
