//! Files and folders that only their owner may read: real, ours, and closed to others.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use rustix::fs::OFlags;

use crate::model::problem::Problem;

const FILE_MODE: u32 = 0o600;
const FOLDER_MODE: u32 = 0o700;

#[derive(Debug, thiserror::Error)]
pub enum Flaw {
    #[error("is missing")]
    Missing,
    #[error("is a symlink")]
    Symlink,
    #[error("is not a {0}")]
    NotA(&'static str),
    #[error("belongs to another user")]
    Foreign,
    #[error("is too permissive (mode {found:o}): other users can reach it")]
    Loose { found: u32, wanted: u32 },
    #[error("is too large: the limit is {} KiB", .0 / 1024)]
    TooLarge(u64),
    #[error("is not UTF-8 text")]
    NotText,
    #[error("cannot be used: {0}")]
    Io(io::Error),
}

impl From<io::Error> for Flaw {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::NotFound { Self::Missing } else { Self::Io(error) }
    }
}

impl Flaw {
    pub fn fix(&self, path: &Path) -> String {
        let quoted = shell_word(path);
        match self {
            Self::Missing => "Run `codex-bridge setup --yes`, which writes only what is missing.".to_owned(),
            Self::Symlink => {
                format!(
                    "Put a real copy in its place: `cp -RLp {quoted} {quoted}.real && rm {quoted} && mv {quoted}.real {quoted}`"
                )
            }
            Self::NotA(_) => format!("Move it away: `mv {quoted} {quoted}.old`"),
            Self::Foreign => format!("Run `sudo chown \"$USER\" {quoted}`"),
            Self::Loose { wanted, .. } => format!("Run `chmod {wanted:o} {quoted}`"),
            Self::TooLarge(_) => "Shorten it.".to_owned(),
            Self::NotText => "Save it again with the encoding UTF-8.".to_owned(),
            Self::Io(_) => "Check its permissions and the free space on the disk.".to_owned(),
        }
    }

    pub fn problem(&self, path: &Path) -> Problem {
        Problem::new("private_file", format!("{} {self}.", path.display()), self.fix(path))
    }
}

/// `path` as one word of a command that the user can paste.
pub fn shell_word(path: &Path) -> String {
    let text = path.to_string_lossy();
    shlex::try_quote(&text).map_or_else(|_| text.to_string(), |quoted| quoted.into_owned())
}

fn check(metadata: &Metadata, wanted: u32) -> Result<(), Flaw> {
    let found = metadata.mode() & 0o777;
    match wanted {
        _ if metadata.is_symlink() => Err(Flaw::Symlink),
        FOLDER_MODE if !metadata.is_dir() => Err(Flaw::NotA("folder")),
        FILE_MODE if !metadata.is_file() => Err(Flaw::NotA("regular file")),
        _ if metadata.uid() != rustix::process::geteuid().as_raw() => Err(Flaw::Foreign),
        _ if found & 0o077 != 0 => Err(Flaw::Loose { found, wanted }),
        _ => Ok(()),
    }
}

pub fn check_folder(path: &Path) -> Result<(), Flaw> {
    check(&fs::symlink_metadata(path)?, FOLDER_MODE)
}

/// Checks the file that was opened, so that it cannot be swapped after the check.
fn open(path: &Path, options: &mut OpenOptions) -> Result<File, Flaw> {
    // Without NONBLOCK, opening a named pipe would hang.
    let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed();
    let opened = options.mode(FILE_MODE).custom_flags(flags).open(path);
    let file = opened.map_err(|error| if path.is_symlink() { Flaw::Symlink } else { error.into() })?;
    check(&file.metadata()?, FILE_MODE)?;
    Ok(file)
}

/// For the bridge's own files, whose mode is mended instead of refused.
pub fn open_or_create(path: &Path) -> Result<File, Flaw> {
    // Opening reports whatever this could not mend.
    let _ = tighten(path, FILE_MODE);
    open(path, OpenOptions::new().read(true).write(true).create(true))
}

pub fn read_text(path: &Path, max_bytes: u64) -> Result<String, Flaw> {
    text_of(open(path, OpenOptions::new().read(true))?, max_bytes)
}

/// The text of `file` without a byte order mark, and with Unix line ends.
pub fn text_of(file: File, max_bytes: u64) -> Result<String, Flaw> {
    let mut bytes = Vec::new();
    if file.take(max_bytes + 1).read_to_end(&mut bytes)? as u64 > max_bytes {
        return Err(Flaw::TooLarge(max_bytes));
    }
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).ok_or(Flaw::NotText)?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// Creates the folder, or closes an existing one to other users.
pub fn ensure_folder(path: &Path) -> Result<(), Flaw> {
    if fs::symlink_metadata(path).is_err() {
        DirBuilder::new().recursive(true).mode(FOLDER_MODE).create(path)?;
    }
    tighten(path, FOLDER_MODE)
}

/// Closes everything below a folder of the bridge's own to other users.
pub fn repair_tree(folder: &Path) -> Result<(), Problem> {
    ensure_folder(folder).map_err(|flaw| flaw.problem(folder))?;
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    for entry in entries.map_err(|error| Flaw::from(error).problem(folder))? {
        let path = entry.path();
        if path.is_dir() {
            repair_tree(&path)?;
        } else {
            match tighten(&path, FILE_MODE) {
                // A running instance may have removed it since the listing.
                Ok(()) | Err(Flaw::Missing) => {}
                Err(flaw) => return Err(flaw.problem(&path)),
            }
        }
    }
    Ok(())
}

fn tighten(path: &Path, wanted: u32) -> Result<(), Flaw> {
    match check(&fs::symlink_metadata(path)?, wanted) {
        Err(Flaw::Loose { .. }) => Ok(fs::set_permissions(path, Permissions::from_mode(wanted))?),
        other => other,
    }
}

/// Writes the whole file or none of it, even across a crash.
pub fn write(path: &Path, text: &str) -> Result<(), Flaw> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let draft = path.with_file_name(format!(".{name}.tmp"));
    let mut file = open(&draft, OpenOptions::new().write(true).create(true).truncate(true))?;
    file.write_all(text.as_bytes())?;
    file.sync_all()?;
    Ok(fs::rename(draft, path)?)
}

/// Writes the file unless it exists, in which case only its mode is mended. True if it wrote.
pub fn write_new(path: &Path, text: &str) -> Result<bool, Flaw> {
    match tighten(path, FILE_MODE) {
        Err(Flaw::Missing) => write(path, text).map(|()| true),
        existing => existing.map(|()| false),
    }
}
