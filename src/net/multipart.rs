//! A `multipart/form-data` body with a known length, which awc does not offer.

use awc::{ClientRequest, SendClientRequest};

use crate::model::ids::random_hex;
use crate::model::media::LoadedFile;

pub struct Multipart {
    boundary: String,
    body: Vec<u8>,
}

impl Default for Multipart {
    fn default() -> Self {
        Self { boundary: random_hex::<16>(), body: Vec::new() }
    }
}

impl Multipart {
    pub fn text(self, field: &str, value: &str) -> Self {
        self.part(&format!("name=\"{field}\""), value.as_bytes())
    }

    pub fn file(self, field: &str, file: &LoadedFile) -> Self {
        let name = file.name.replace(|c: char| c.is_control() || matches!(c, '"' | '\\'), "_");
        self.part(&format!("name=\"{field}\"; filename=\"{name}\"\r\nContent-Type: {}", file.mime), &file.bytes)
    }

    fn part(mut self, description: &str, content: &[u8]) -> Self {
        let head = format!("--{}\r\nContent-Disposition: form-data; {description}\r\n\r\n", self.boundary);
        // Room for the closing line too, so that a large body is not copied again.
        self.body.reserve(head.len() + content.len() + 1024);
        [head.as_bytes(), content, b"\r\n"].iter().for_each(|piece| self.body.extend_from_slice(piece));
        self
    }

    pub fn send(mut self, request: ClientRequest) -> SendClientRequest {
        self.body.extend_from_slice(format!("--{}--\r\n", self.boundary).as_bytes());
        request.content_type(format!("multipart/form-data; boundary={}", self.boundary)).send_body(self.body)
    }
}
