//! Writing a backup, while the service may be running.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use tar::{Builder, Header};
use tempfile::NamedTempFile;

use super::{HOME, MANIFEST, MAX_BYTES, Manifest, folder_of};
use crate::actors::store;
use crate::model::problem::Problem;
use crate::settings::Home;
use crate::settings::private::Flaw;

#[derive(Default)]
pub struct Packed {
    pub files: u64,
    pub bytes: u64,
    pub warnings: Vec<String>,
}

struct Packer<'a> {
    home: &'a Home,
    archive: Builder<zstd::Encoder<'static, File>>,
    packed: Packed,
}

/// The file appears whole or not at all, and only its owner can read it.
pub fn pack(home: &Home, file: &Path) -> Result<Packed, Problem> {
    home.check()?;
    let failed = |error| Flaw::Io(error).problem(file);
    let refused =
        |why: &str| Problem::new("invalid_request", format!("{} {why}.", file.display()), "Name another file.");
    if folder_of(file).canonicalize().map_err(failed)?.starts_with(home.root().canonicalize().map_err(failed)?) {
        return Err(refused("would be inside the home that it saves"));
    }
    if file.symlink_metadata().is_ok() {
        return Err(refused("exists already"));
    }
    let draft = NamedTempFile::new_in(folder_of(file)).map_err(failed)?;
    let mut encoder =
        zstd::Encoder::new(draft.reopen().map_err(failed)?, zstd::DEFAULT_COMPRESSION_LEVEL).map_err(failed)?;
    encoder.include_checksum(true).map_err(failed)?;
    let mut packer = Packer { home, archive: Builder::new(encoder), packed: Packed::default() };
    packer.add_manifest().map_err(failed)?;
    // The database goes first, so that every file which it names is there for the walk.
    if home.database().exists() {
        let copy = NamedTempFile::new_in(folder_of(file)).map_err(failed)?;
        store::copy_to(&home.database(), copy.path())?;
        packer.add_file(&home.database(), copy.reopen().map_err(failed)?).map_err(failed)?;
    }
    packer.add_tree()?;
    let Packer { archive, packed, .. } = packer;
    archive.into_inner().and_then(zstd::Encoder::finish).and_then(|file| file.sync_all()).map_err(failed)?;
    draft.persist_noclobber(file).map_err(|error| failed(error.error))?;
    Ok(packed)
}

/// The lock, logs and databases: the bridge's is copied as a snapshot, and an index is rebuilt.
fn is_left_out(home: &Home, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.parent() == Some(&home.state()) && (name == "lock" || name.contains(".sqlite") || name.contains(".log"))
}

fn header(metadata: &Metadata) -> Header {
    let mut header = Header::new_gnu();
    header.set_metadata(metadata);
    header
}

impl Packer<'_> {
    fn add_manifest(&mut self) -> io::Result<()> {
        let (version, made_at) = (env!("CARGO_PKG_VERSION").to_owned(), Timestamp::now());
        let text = serde_json::to_vec(&Manifest { version, made_at, home: self.home.root().display().to_string() })?;
        let mut header = Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o600);
        header.set_mtime(made_at.as_second().unsigned_abs());
        self.archive.append_data(&mut header, MANIFEST, &text[..])
    }

    fn add_tree(&mut self) -> Result<(), Problem> {
        let mut due = vec![self.home.root().to_owned()];
        while let Some(path) = due.pop() {
            match self.add(&path) {
                Ok(inside) => due.extend(inside.into_iter().filter(|path| !is_left_out(self.home, path))),
                // It was removed after its folder was listed.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => {
                    let message = format!("{} cannot be saved: {error}.", path.display());
                    let fix = "Check its permissions and size, and the free space where the backup goes.";
                    return Err(Problem::new("backup_failed", message, fix));
                }
            }
        }
        Ok(())
    }

    /// Returns what a folder holds. A symlink is saved as one, and never followed.
    fn add(&mut self, path: &Path) -> io::Result<Vec<PathBuf>> {
        let (metadata, name) = (path.symlink_metadata()?, self.name_of(path));
        if metadata.is_dir() {
            self.archive.append_data(&mut header(&metadata), name, io::empty())?;
            return fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect();
        } else if metadata.is_symlink() {
            self.archive.append_link(&mut header(&metadata), name, fs::read_link(path)?)?;
        } else if metadata.is_file() {
            self.add_file(path, File::open(path)?)?;
        } else {
            self.packed.warnings.push(format!("{} is a socket, pipe or device, and is left out.", path.display()));
        }
        Ok(Vec::new())
    }

    fn add_file(&mut self, path: &Path, file: File) -> io::Result<()> {
        let (before, name) = (file.metadata()?, self.name_of(path));
        self.packed.files += 1;
        self.packed.bytes += before.len();
        if self.packed.bytes > MAX_BYTES {
            return Err(io::Error::other(format!("a backup holds up to {} GiB", MAX_BYTES >> 30)));
        }
        // Exactly the length in the header, or a file that Codex is writing would spoil all that follow.
        let content = (&file).chain(io::repeat(0)).take(before.len());
        self.archive.append_data(&mut header(&before), name, content)?;
        if file.metadata()?.modified()? != before.modified()? {
            self.packed
                .warnings
                .push(format!("{} changed while it was read, so its copy may be torn.", path.display()));
        }
        Ok(())
    }

    fn name_of(&self, path: &Path) -> PathBuf {
        Path::new(HOME).join(path.strip_prefix(self.home.root()).unwrap_or(path))
    }
}
