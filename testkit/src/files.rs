//! Small files for tests, and reading an upload.

pub const PNG: &[u8] = include_bytes!("../captures/red-dot.png");
/// The start of an Ogg Opus stream, which is all that type detection reads.
pub const OGG: &[u8] = b"OggS\0\x02\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x01\x13OpusHead\x01\x01\0\0\0\0\0\0\0\0\0";

#[derive(Clone, Debug)]
pub struct Part {
    pub field: String,
    pub file_name: Option<String>,
    pub bytes: Vec<u8>,
}

/// The parts of a `multipart/form-data` body, read by a parser that is not ours. `None` for any other body.
pub async fn parts(request: &actix_web::HttpRequest, body: &actix_web::web::Bytes) -> Option<Vec<Part>> {
    let boundary = multer::parse_boundary(request.headers().get("content-type")?.to_str().ok()?).ok()?;
    assert!(request.headers().contains_key("content-length"), "an upload must state its length");
    let mut form = multer::Multipart::with_reader(&body[..], boundary);
    let mut parts = Vec::new();
    while let Some(part) = form.next_field().await.unwrap() {
        let (field, file_name) = (part.name().unwrap().to_owned(), part.file_name().map(str::to_owned));
        parts.push(Part { field, file_name, bytes: part.bytes().await.unwrap().into() });
    }
    Some(parts)
}
