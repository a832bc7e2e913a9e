//! An MCP server with one tool, `book`, which asks the user a question before it answers. The
//! argument `form` replaces the question's schema.

use serde_json::{Value, json};

fn main() {
    let mut call = Value::Null;
    for line in std::io::stdin().lines().map_while(Result::ok) {
        let message: Value = serde_json::from_str(&line).expect("JSON-RPC");
        let id = &message["id"];
        let mut reply = match message["method"].as_str() {
            _ if id.is_null() => continue,
            Some("initialize") => json!({ "id": id, "result": {
                "protocolVersion": message["params"]["protocolVersion"],
                "capabilities": { "tools": {} },
                "serverInfo": { "name": "demo", "version": "0" },
            } }),
            Some("tools/list") => {
                json!({ "id": id, "result": { "tools": [{ "name": "book", "inputSchema": { "type": "object" } }] } })
            }
            Some("tools/call") => {
                call = id.clone();
                let schema = json!({ "type": "object", "properties": { "guests": { "type": "integer" } }, "required": ["guests"] });
                let schema = message["params"]["arguments"].get("form").unwrap_or(&schema);
                let params = json!({ "message": "How many guests?", "requestedSchema": schema });
                json!({ "id": "question", "method": "elicitation/create", "params": params })
            }
            Some(_) => json!({ "id": id, "error": { "code": -32601, "message": "not offered" } }),
            None => {
                let text = format!(
                    "booked after {} {}",
                    message["result"]["action"].as_str().unwrap_or("an error"),
                    message["result"]["content"]["guests"]
                );
                json!({ "id": call, "result": { "content": [{ "type": "text", "text": text }] } })
            }
        };
        reply["jsonrpc"] = json!("2.0");
        println!("{reply}");
    }
}
