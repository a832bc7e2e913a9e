//! Codex as four MCP tools, on standard input and output.

mod call;
mod changes;
mod context;
mod failure;
mod reach;
mod review;
mod tools;

use std::time::Duration;

use rmcp::ServiceExt;
use rmcp::schemars::Schema;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Mutex;

pub use self::reach::Reach;
use crate::codex::pool::{Launch, Pool};
use crate::model::problem::Problem;

/// Codex holds over 100 MiB, and a client keeps its servers for as long as it runs.
const IDLE_AFTER: Duration = Duration::from_secs(600);
const LONGEST_TIMEOUT_MS: u64 = 86_400_000;
pub const TIMEOUT_RULE: &str = "a whole number of milliseconds from 1 to 86400000";

pub struct Options {
    pub launch: Launch,
    pub timeout: Duration,
    pub reach: Reach,
}

struct Tools {
    pool: Pool,
    options: Options,
    /// Held by a call with a session id while it reads files, so that a later one cannot overtake it.
    preparing: Mutex<()>,
}

pub fn timeout_of(milliseconds: u64) -> Option<Duration> {
    (1..=LONGEST_TIMEOUT_MS).contains(&milliseconds).then(|| Duration::from_millis(milliseconds))
}

/// Returns once the client has left, or a signal has come, and Codex is gone.
pub async fn serve(options: Options) -> Result<(), Problem> {
    let failed = |error: &dyn std::fmt::Display| {
        Problem::new("mcp_failed", format!("The MCP server cannot run: {error}."), "Start it from an MCP client.")
    };
    let listen = |kind| signal(kind).map_err(|error| failed(&error));
    let (mut terminate, mut interrupt, mut hang_up) =
        (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?, listen(SignalKind::hangup())?);
    let pool = Pool::new(options.launch.clone(), IDLE_AFTER);

    // rmcp would let running calls go on for some seconds after the end of its input.
    let (input, mut feed) = tokio::io::duplex(64 << 10);
    let closing = pool.clone();
    actix::spawn(async move {
        let _ = tokio::io::copy(&mut tokio::io::stdin(), &mut feed).await;
        drop(feed);
        closing.close().await;
    });

    let serving = async {
        let service = Tools { pool: pool.clone(), options, preparing: Mutex::default() }
            .serve((input, tokio::io::stdout()))
            .await;
        service.map_err(|error| failed(&error))?.waiting().await.map(drop).map_err(|error| failed(&error))
    };
    let outcome = tokio::select! {
        outcome = serving => outcome,
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
        _ = hang_up.recv() => Ok(()),
    };
    pool.close().await;
    outcome
}

/// Rust's integer formats, such as `uint64`, make clients' validators warn.
fn without_format(schema: &mut Schema) {
    schema.remove("format");
}
