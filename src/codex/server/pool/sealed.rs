//! A thread for untrusted input, in which no tool can read, write or reach the network.
//!
//! A read-only sandbox would not do: it reads every file, and does not cover MCP servers.

use serde_json::{Map, Value, json};

use crate::codex::server::policy::OwnerConfig;
use crate::model::problem::Problem;

const FEATURES_OFF: &[&str] = &[
    "apps",
    "browser_use",
    "code_mode",
    "code_mode_only",
    "computer_use",
    "config_tools",
    "context_management",
    "deferred_executor",
    "goals",
    "hooks",
    "image_generation",
    "memories",
    "multi_agent",
    "multi_agent_v2",
    "plugins",
    "request_permissions_tool",
    "shell_snapshot",
    "shell_tool",
    "sleep_tool",
    "standalone_web_search",
    "token_budget",
    "tool_suggest",
    "unified_exec",
    "view_image",
];

/// For `thread/start`.
pub fn params(model: Option<&str>, config: &OwnerConfig) -> Value {
    let off = json!({ "enabled": false });
    json!({
        "model": model,
        "ephemeral": true,
        // Without an environment, a tool that Codex offers regardless has no computer to act on.
        "environments": [],
        "config": {
            "features": FEATURES_OFF.iter().map(|name| ((*name).to_owned(), false.into())).collect::<Map<_, _>>(),
            "mcp_servers": config.mcp_servers_off(),
            "web_search": "disabled",
            "agents": off,
            "skills": { "include_instructions": false },
            "cloud": { "skills": off },
            "tools": { "experimental_request_user_input": off, "update_plan": off },
            "notify": [],
        },
    })
}

/// Codex ignores a parameter that it does not know, so its account of the thread has to agree.
pub fn verify(thread: &Value) -> Result<(), Problem> {
    if thread["environments"] == json!([]) && thread["ephemeral"] == true {
        return Ok(());
    }
    Err(Problem::new("not_sealed", "Codex did not open a thread without tools.", "Update both Codex and the bridge."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_codex_that_ignores_the_seal_is_refused() {
        assert!(verify(&json!({ "ephemeral": true, "environments": [] })).is_ok());
        assert!(verify(&json!({ "ephemeral": true, "environments": [{ "environmentId": "local" }] })).is_err());
        assert!(verify(&json!({ "ephemeral": true })).is_err());
    }
}
