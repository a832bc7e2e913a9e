//! The pictures and sounds that a record holds or points at. Nothing else can be fetched.

use std::fs::OpenOptions;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustix::fs::OFlags;
use serde_json::Value;

use super::list;
use crate::codex::rollout::history::Place;
use crate::model::activity::Attachment;
use crate::model::activity::AttachmentKind::{self, Audio, Image, Reference};
use crate::model::media::is_picture;
use crate::model::problem::Problem;

const MAX_MEDIA_BYTES: u64 = 64 << 20;
const SOUNDS: [&str; 5] = ["audio/mpeg", "audio/x-wav", "audio/ogg", "audio/opus", "audio/m4a"];

/// One of a record's media, which is read from the record again when it is asked for.
#[derive(Clone)]
pub struct Asset {
    pub(super) place: Place,
    pub(super) position: usize,
}

pub struct Described(AttachmentKind, String);

enum Source<'a> {
    Base64(&'a str),
    File(PathBuf),
    Remote(&'a str),
}

impl Described {
    pub fn with_id(self, id: usize) -> Attachment {
        Attachment { id: id.to_string(), kind: self.0, label: self.1 }
    }
}

pub fn described(item: &Value) -> Vec<Described> {
    let describe = |(kind, source)| match source {
        Source::Base64(_) => Described(kind, if kind == Audio { "Audio" } else { "Image" }.to_owned()),
        Source::File(path) => Described(kind, path.file_name().unwrap_or_default().to_string_lossy().into_owned()),
        // A query can hold a signature.
        Source::Remote(address) => Described(Reference, address.split('?').next().unwrap_or_default().to_owned()),
    };
    sources(item).into_iter().map(describe).collect()
}

fn sources(item: &Value) -> Vec<(AttachmentKind, Source<'_>)> {
    let lists = [("images", Image), ("local_images", Image), ("audio", Audio), ("local_audio", Audio)];
    let listed = lists.iter().flat_map(|(key, kind)| list(&item[key]).iter().map(|address| (*kind, locate(address))));
    let result = item["result"].get("Ok").unwrap_or(&item["result"]);
    let contents = [&item["content"], &item["content_items"], &item["output"], &result["content"]];
    let blocks = contents.into_iter().flat_map(list).filter_map(|block| {
        let name = block["type"].as_str()?.to_lowercase();
        let kind =
            [("image", Image), ("audio", Audio), ("mention", Reference)].iter().find(|it| name.contains(it.0))?.1;
        let address = ["path", "image_url", "imageUrl", "audio_url"].iter().find_map(|key| locate(&block[key]));
        Some((kind, address.or(block["data"].as_str().map(Source::Base64))))
    });
    let generated = result.as_str().filter(|encoded| !encoded.is_empty()).map(Source::Base64);
    let own = generated.or_else(|| ["path", "savedPath", "saved_path"].iter().find_map(|key| locate(&item[key])));
    let is_picture =
        ["type", "kind"].iter().any(|key| item[key].as_str().is_some_and(|it| it.to_lowercase().contains("image")));
    let all = listed.chain(blocks).chain(is_picture.then_some((Image, own)));
    all.filter_map(|(kind, source)| Some((kind, source?))).collect()
}

fn locate(address: &Value) -> Option<Source<'_>> {
    let address = address.as_str()?;
    Some(match address.split_once(':') {
        _ if address.starts_with('/') => Source::File(address.into()),
        Some(("data", rest)) => Source::Base64(rest.split_once(";base64,")?.1),
        Some(("file", _)) => Source::File(url::Url::parse(address).ok()?.to_file_path().ok()?),
        _ => Source::Remote(address),
    })
}

impl Asset {
    /// Its type, told from its content, and its bytes. This blocks.
    pub fn load(&self) -> Result<(&'static str, Vec<u8>), Problem> {
        let fix = "PNG, JPEG, GIF, WebP, MP3, WAV, OGG and M4A files of up to 64 MiB are shown.";
        let refuse = |code, why: &str| Problem::new(code, format!("The attachment {why}."), fix);
        let bytes = self.bytes().map_err(|error| match error.kind() {
            io::ErrorKind::FileTooLarge => refuse("too_large", "is too large"),
            _ => refuse("not_found", "can no longer be read"),
        })?;
        let mime =
            infer::get(&bytes).map(|kind| kind.mime_type()).filter(|mime| is_picture(mime) || SOUNDS.contains(mime));
        let mime = mime.ok_or_else(|| refuse("not_found", "is in no format that is shown"))?;
        Ok((if mime == "audio/opus" { "audio/ogg" } else { mime }, bytes))
    }

    fn bytes(&self) -> io::Result<Vec<u8>> {
        let record = self.place.record()?;
        let item = record["payload"].get("item").unwrap_or(&record["payload"]);
        match sources(item).into_iter().nth(self.position) {
            Some((Image | Audio, Source::Base64(encoded))) => {
                BASE64_STANDARD.decode(encoded.trim()).map_err(io::Error::other)
            }
            Some((Image | Audio, Source::File(path))) => {
                // Opening a named pipe would otherwise hang.
                let file =
                    OpenOptions::new().read(true).custom_flags(OFlags::NONBLOCK.bits().cast_signed()).open(path)?;
                let (length, mut bytes) = (file.metadata()?.len(), Vec::new());
                if length > MAX_MEDIA_BYTES {
                    return Err(io::ErrorKind::FileTooLarge.into());
                }
                file.take(length).read_to_end(&mut bytes)?;
                Ok(bytes)
            }
            _ => Err(io::ErrorKind::NotFound.into()),
        }
    }
}
