//! Restoring a backup. It is unpacked and checked beside the home, which changes only at the end.

use std::cell::Cell;
use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use jiff::Timestamp;
use tar::{Archive, Entry, EntryType};

use super::{HOME, MANIFEST, MAX_BYTES, Manifest, folder_of, stamp};
use crate::actors::store;
use crate::model::ids::random_hex;
use crate::model::problem::Problem;
use crate::settings::Home;
use crate::settings::private::Flaw;

/// For the manifest, and for what comes before each file's content. The tar reader holds a name whole, however long.
const MAX_HEADER_BYTES: u64 = 16 << 10;

/// Reads only as much as its user has allowed.
struct Rationed<'a, R> {
    source: R,
    left: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.source.read(buffer)?;
        let too_long =
            || io::Error::other(format!("a file's name and attributes are over {} KiB", MAX_HEADER_BYTES >> 10));
        self.left.set(self.left.get().checked_sub(read as u64).ok_or_else(too_long)?);
        Ok(read)
    }
}

/// Returns the backup's manifest, and where the home that was there has gone.
pub fn restore(home: &Home, file: &Path, may_replace: bool) -> Result<(Manifest, Option<PathBuf>), Problem> {
    let root = home.root();
    let failed = |error| Flaw::Io(error).problem(root);
    let is_occupied = fs::read_dir(root).is_ok_and(|mut entries| entries.next().is_some());
    if is_occupied && !may_replace {
        let fix = "Add --replace, which moves it aside and deletes nothing.";
        return Err(Problem::new("would_overwrite", format!("There is a home in {} already.", root.display()), fix));
    }
    // Held to the end, so that no service starts on the home that is about to go.
    let _lock = is_occupied.then(|| home.create().and_then(|()| home.lock())).transpose()?;

    fs::create_dir_all(folder_of(root)).map_err(failed)?;
    let mut staging = tempfile::Builder::new();
    staging.prefix(".codex-bridge-restore").permissions(Permissions::from_mode(0o700));
    let staging = staging.tempdir_in(folder_of(root)).map_err(failed)?;
    let manifest = unpack(file, staging.path()).map_err(|error| {
        let message = format!("{} cannot be restored: {error}.", file.display());
        let fix =
            "Check that it is a whole file from `codex-bridge backup`, and the free space. The home is unchanged.";
        Problem::new("restore_failed", message, fix)
    })?;
    let restored = Home::at(staging.path().join(HOME));
    restored.check()?;
    restored.prepare_state()?;
    if restored.database().exists() {
        store::mark_restored(&restored.database(), Timestamp::now())?;
    }

    let aside = root.with_added_extension(format!("replaced-{}-{}", stamp(), random_hex::<2>()));
    let earlier = is_occupied.then(|| fs::rename(root, &aside).map(|()| aside)).transpose().map_err(failed)?;
    fs::rename(restored.root(), root).and_then(|()| File::open(folder_of(root))?.sync_all()).map_err(failed)?;
    Ok((manifest, earlier))
}

fn unpack(file: &Path, folder: &Path) -> io::Result<Manifest> {
    let left = Cell::new(MAX_HEADER_BYTES);
    let mut archive = Archive::new(Rationed { source: zstd::Decoder::new(File::open(file)?)?, left: &left });
    let mut entries = archive.entries()?;
    let first = entries.next().transpose()?.filter(|entry| *entry.path_bytes() == *MANIFEST.as_bytes());
    let first = first.ok_or_else(|| io::Error::other(format!("it does not begin with {MANIFEST}")))?;
    let manifest = serde_json::from_reader(first)?;
    left.set(MAX_HEADER_BYTES);
    // Each waits until its content is there, since it may be read-only.
    let (mut bytes, mut folders) = (0_u64, Vec::<(PathBuf, Entry<'_, _>)>::new());
    for entry in entries {
        let mut entry = entry?;
        let (path, kind) = (entry.path()?.into_owned(), entry.header().entry_type());
        let is_inside = path.starts_with(HOME) && path.components().all(|part| matches!(part, Component::Normal(_)));
        if !is_inside || !matches!(kind, EntryType::Regular | EntryType::Directory | EntryType::Symlink) {
            return Err(io::Error::other(format!("{} is no part of a home", path.display())));
        }
        bytes = bytes.saturating_add(entry.size());
        if bytes > MAX_BYTES {
            return Err(io::Error::other(format!("it holds over {} GiB", MAX_BYTES >> 30)));
        }
        left.set(entry.size() + MAX_HEADER_BYTES);
        while let Some((_, mut finished)) = folders.pop_if(|(open, _)| !folder_of(&path).starts_with(open)) {
            finished.unpack_in(folder)?;
        }
        if kind == EntryType::Directory {
            folders.push((path, entry));
        } else {
            // This refuses a path that leads outside through a symlink.
            entry.unpack_in(folder)?;
        }
    }
    folders.into_iter().rev().try_for_each(|(_, mut entry)| entry.unpack_in(folder).map(drop))?;
    // The checksum follows the archive's end.
    io::copy(&mut archive.into_inner().source.take(MAX_BYTES), &mut io::sink())?;
    // The files must be on disk before they take the home's place.
    rustix::fs::sync();
    Ok(manifest)
}
