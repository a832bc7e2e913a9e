//! The fake's Messages database, and the forms in which a message leaves it.

use std::time::SystemTime;

use serde_json::{Value, json};

use super::{CHAT, OWNER, State};

impl State {
    pub fn chat_guid(&self) -> String {
        if self.is_macos_26 { CHAT.replace("iMessage", "any") } else { CHAT.to_owned() }
    }

    pub fn rename_chat(&mut self) {
        self.is_macos_26 = true;
        let guid = self.chat_guid();
        for message in self.messages.iter_mut().filter(|message| message["chats"][0]["guid"] == CHAT) {
            message["chats"][0]["guid"] = json!(guid);
        }
    }

    fn new_guid(&mut self) -> String {
        self.last_id += 1;
        format!("11111111-AAAA-4BBB-8CCC-{:012}", self.last_id)
    }

    pub fn new_message(&mut self, text: &str) -> Value {
        json!({
            "guid": self.new_guid(),
            "originalROWID": self.last_id,
            "text": Some(text).filter(|text| !text.is_empty()),
            "subject": null,
            "isFromMe": false,
            "error": 0,
            "handle": { "address": OWNER, "service": "iMessage" },
            "chats": [{ "guid": self.chat_guid(), "style": 45, "chatIdentifier": OWNER, "displayName": "" }],
            "attachments": [],
            "dateCreated": SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64,
            "dateEdited": null,
            "dateRetracted": null,
            "itemType": 0,
            "balloonBundleId": null,
            "associatedMessageGuid": null,
            "associatedMessageType": null,
            "threadOriginatorGuid": null,
            "isAudioMessage": false,
        })
    }

    pub fn new_attachment(&mut self, name: &str, mime: &str, bytes: &[u8]) -> Value {
        let guid = format!("at_0_{}", self.new_guid());
        self.files.insert(guid.clone(), bytes.to_vec());
        let uti = if name.ends_with(".caf") { "com.apple.coreaudio-format" } else { "public.data" };
        json!({ "guid": guid, "uti": uti, "mimeType": mime, "transferName": name, "totalBytes": bytes.len() })
    }

    pub fn store(&mut self, message: &Value) {
        // A row keeps its place, which orders the messages of one millisecond.
        match self.messages.iter().position(|stored| stored["guid"] == message["guid"]) {
            Some(row) => self.messages[row] = message.clone(),
            None => self.messages.push(message.clone()),
        }
    }

    /// Returns what was stored. In a self-chat that includes a copy in the other direction, under other GUIDs.
    pub fn store_with_twin(&mut self, message: &Value) -> Vec<Value> {
        let mut copies = vec![message.clone()];
        if self.is_self_chat {
            let mut twin = message.clone();
            (twin["guid"], twin["isFromMe"]) = (json!(self.new_guid()), json!(message["isFromMe"] == false));
            if self.garbles_echoes && message["isFromMe"] == true {
                twin["text"] = json!(format!("garbled {}", self.last_id));
            }
            for file in twin["attachments"].as_array_mut().unwrap() {
                let bytes = self.files[file["guid"].as_str().unwrap()].clone();
                file["guid"] = self.new_attachment("", "", &bytes)["guid"].take();
            }
            copies.insert(0, twin);
        }
        copies.iter().for_each(|copy| self.store(copy));
        copies
    }

    pub fn query(&self, query: &Value) -> Vec<Value> {
        let date = |message: &Value| message["dateCreated"].as_i64();
        let is_wanted = |message: &&Value| {
            query.get("chatGuid").is_none_or(|guid| message["chats"][0]["guid"] == *guid)
                && date(message) >= query["after"].as_i64()
        };
        let mut found: Vec<&Value> = self.messages.iter().filter(is_wanted).collect();
        found.sort_by_key(|message| date(message));
        if query["sort"] != "ASC" {
            found.reverse();
        }
        let number = |key: &str, default| query[key].as_u64().unwrap_or(default) as usize;
        let with: Vec<&str> = query["with"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        let page = found.into_iter().skip(number("offset", 0)).take(number("limit", 100));
        page.map(|message| only_with(message, &with)).collect()
    }
}

/// REST lists chats and attachments only when asked.
pub fn only_with(message: &Value, with: &[&str]) -> Value {
    let mut message = message.clone();
    for name in ["chat", "attachment"].into_iter().filter(|name| !with.contains(name)) {
        message[format!("{name}s")] = json!([]);
    }
    message
}

/// A webhook carries less than REST.
pub fn reduced(message: &Value) -> Value {
    let mut message = message.clone();
    message.as_object_mut().unwrap().remove("isAudioMessage");
    message
}
