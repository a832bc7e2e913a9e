//! One person's chat apps, bridged to their own Codex. `docs/architecture.md` is the map.

mod actors;
pub mod cli;
mod codex;
mod fault;
mod http;
mod mcp;
mod media;
mod memory;
mod model;
mod net;
mod prompt;
mod render;
mod settings;

/// Runs file work off the actors' thread. Its panic becomes the caller's, and so reaches a supervisor.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
