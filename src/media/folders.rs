//! Where files are kept, and the only places from which they may leave.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use rustix::fs::{Mode, OFlags, openat};
use tokio::io::AsyncWriteExt;

use crate::model::ids::random_hex;
use crate::model::media::{FileSource, LoadedFile, MAX_FILE_BYTES, OutgoingFile, SavedFile, is_picture};
use crate::model::problem::Problem;
use crate::settings::Home;

/// Enough for every signature that `infer` knows.
const SNIFFED_BYTES: u64 = 8192;

#[derive(Clone)]
pub struct Folders {
    managed: PathBuf,
    link_cards: PathBuf,
    /// Ours, and Codex's own.
    generated: [PathBuf; 2],
}

/// A file being written, under a name of our own. It is removed unless it is kept.
pub struct Draft(PathBuf);

impl Folders {
    pub fn new(home: &Home) -> Self {
        let generated = [home.generated_images(), Home::codex_home().join("generated_images")];
        Self { managed: home.attachments(), link_cards: home.link_cards(), generated }
    }

    pub fn draft_attachment(&self) -> Draft {
        Draft(self.managed.join(random_hex::<8>()))
    }

    pub fn draft_link_card(&self) -> Draft {
        Draft(self.link_cards.join(random_hex::<8>()))
    }

    pub async fn load(&self, file: OutgoingFile) -> Result<LoadedFile, Problem> {
        let roots = match file.source {
            FileSource::Managed => vec![self.managed.clone()],
            FileSource::LinkCard => vec![self.link_cards.clone()],
            FileSource::Generated => self.generated.to_vec(),
        };
        crate::blocking(move || {
            let fix = format!("Use a regular file of at most {} MiB in {}.", MAX_FILE_BYTES >> 20, roots[0].display());
            load_beneath(&roots, &file).map_err(|why| {
                Problem::new("file_refused", format!("{} cannot be used: {why}.", file.path.display()), fix)
            })
        })
        .await
    }

    /// Removes our own files once they are older than `retention`, but for those `in_use`.
    pub async fn sweep(&self, retention: Duration, in_use: HashSet<PathBuf>) {
        let folders = [self.managed.clone(), self.link_cards.clone(), self.generated[0].clone()];
        crate::blocking(move || {
            for entry in folders.iter().flat_map(fs::read_dir).flatten().flatten() {
                let age =
                    entry.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|at| at.elapsed().ok());
                if age > Some(retention) && !in_use.contains(&entry.path()) {
                    let _ = fs::remove_file(entry.path());
                }
            }
        })
        .await;
    }
}

impl Draft {
    pub fn path(&self) -> &Path {
        &self.0
    }

    pub async fn keep_as(self, content: &[u8]) -> io::Result<SavedFile> {
        let mut file = tokio::fs::OpenOptions::new().write(true).create_new(true).mode(0o600).open(&self.0).await?;
        file.write_all(content).await?;
        file.flush().await?;
        self.keep().await
    }

    /// Keeps the file, with the extension that its content calls for.
    pub async fn keep(self) -> io::Result<SavedFile> {
        crate::blocking(move || {
            let mut start = Vec::new();
            File::open(&self.0)?.take(SNIFFED_BYTES).read_to_end(&mut start)?;
            let (mime, extension) = sniff(&start);
            let path = self.0.with_extension(extension);
            fs::rename(&self.0, &path)?;
            Ok(SavedFile { path, mime: mime.to_owned() })
        })
        .await
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

pub fn cannot_save(error: io::Error) -> Problem {
    Problem::new("cannot_save", format!("It cannot be saved: {error}."), "Check the free space on the disk.")
}

fn sniff(content: &[u8]) -> (&'static str, &'static str) {
    // The sample may end inside a character.
    let is_text =
        || !content.contains(&0) && str::from_utf8(content).err().is_none_or(|error| error.error_len().is_none());
    match infer::get(content) {
        // Transcription services go by the extension, and know this container only as "ogg".
        Some(kind) if kind.extension() == "opus" => ("audio/ogg", "ogg"),
        Some(kind) => (kind.mime_type(), kind.extension()),
        // The form in which Messages keeps speech.
        None if content.starts_with(b"caff\0") => ("audio/x-caf", "caf"),
        None if is_text() => ("text/plain", "txt"),
        None => ("application/octet-stream", "bin"),
    }
}

fn load_beneath(roots: &[PathBuf], OutgoingFile { source, path }: &OutgoingFile) -> io::Result<LoadedFile> {
    // A root may itself lie behind a link, and Codex may report either spelling.
    let mut spellings = roots.iter().flat_map(|root| [Some(root.clone()), root.canonicalize().ok()]).flatten();
    let found = spellings.find_map(|root| Some((path.strip_prefix(&root).ok()?, root)));
    let (below, root) = found.ok_or_else(|| io::Error::other("it is outside the allowed folder"))?;
    // Opened a step at a time, so that no link can be swapped in after a check.
    let mut file = File::open(root)?;
    for component in below.components() {
        let Component::Normal(name) = component else {
            return Err(io::Error::other("it is outside the allowed folder"));
        };
        file = match openat(&file, name, OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty()) {
            Err(rustix::io::Errno::LOOP) => return Err(io::Error::other("it is reached through a symlink")),
            opened => opened?.into(),
        };
    }
    let metadata = file.metadata()?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Err(io::Error::other(if metadata.is_file() { "it is too large" } else { "it is not a regular file" }));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    let (mime, _) = sniff(&bytes[..bytes.len().min(SNIFFED_BYTES as usize)]);
    if *source != FileSource::Managed && !is_picture(mime) {
        return Err(io::Error::other("it is not an image"));
    }
    Ok(LoadedFile {
        name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        mime,
        bytes: bytes.into(),
    })
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;
    use std::time::SystemTime;

    use testkit::files::PNG;

    use super::*;

    fn folders() -> (tempfile::TempDir, Folders) {
        let root = tempfile::tempdir().unwrap();
        let home = Home::at(root.path().to_owned());
        home.prepare_state().unwrap();
        (root, Folders::new(&home))
    }

    #[actix_web::test]
    async fn a_file_leaves_only_from_the_folder_of_its_source() {
        let (root, folders) = folders();
        let managed = |name| folders.managed.join(name);
        for path in [managed("in.png"), root.path().join("out.png"), folders.generated[0].join("made.png")] {
            fs::write(path, PNG).unwrap();
        }
        fs::write(folders.generated[0].join("text.png"), "a password").unwrap();
        File::create(managed("huge")).unwrap().set_len(MAX_FILE_BYTES + 1).unwrap();
        symlink(root.path().join("out.png"), managed("link.png")).unwrap();
        symlink(root.path(), managed("folder")).unwrap();

        for (source, path, expected) in [
            (FileSource::Managed, managed("in.png"), "image/png"),
            (FileSource::Generated, folders.generated[0].join("made.png"), "image/png"),
            (FileSource::Generated, folders.generated[0].join("text.png"), "not an image"),
            (FileSource::Generated, managed("in.png"), "outside"),
            (FileSource::LinkCard, managed("in.png"), "outside"),
            (FileSource::Managed, root.path().join("out.png"), "outside"),
            (FileSource::Managed, managed("../operator-token"), "outside"),
            (FileSource::Managed, managed("link.png"), "symlink"),
            (FileSource::Managed, managed("folder/out.png"), "symlink"),
            (FileSource::Managed, managed(""), "not a regular file"),
            (FileSource::Managed, managed("huge"), "too large"),
        ] {
            let loaded = folders.load(OutgoingFile { source, path: path.clone() }).await;
            let outcome = loaded.map_or_else(|problem| problem.message, |file| file.mime.to_owned());
            assert!(outcome.contains(expected), "{path:?}: {outcome}");
        }
    }

    #[actix_web::test]
    async fn only_old_files_are_swept() {
        let (_root, folders) = folders();
        let day = Duration::from_secs(86_400);
        let [old, new] = ["old", "new"].map(|name| folders.managed.join(name));
        File::create(&old).unwrap().set_modified(SystemTime::now() - day * 2).unwrap();
        File::create(&new).unwrap();
        folders.sweep(day, HashSet::new()).await;
        assert_eq!([old.exists(), new.exists()], [false, true]);
    }
}
