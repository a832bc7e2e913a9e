//! One person's chat apps, bridged to their own Codex. `docs/architecture.md` is the map.

mod actors;
pub mod cli;
mod codex;
mod fault;
mod http;
mod model;
mod prompt;
mod render;
mod settings;
