//! The one reader of rollouts, the files in which Codex logs a thread as it runs.
//!
//! Everything here blocks. Its cost follows what is new, not the size of the file.

mod files;
mod history;
mod lines;
mod record;
pub mod sandbox;
#[cfg(test)]
mod tests;
pub mod transcript;

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::files::Files;
pub use self::history::{History, Piece};
use self::lines::Lines;
pub use self::record::Happening;
use self::record::Record;
use crate::model::ids::TurnId;
use crate::model::turn::{TurnEnd, TurnItem};

/// Every turn's entries lie between its `Started` and its `Ended`, and turns never overlap.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub turn: TurnId,
    pub what: Happening,
}

/// A place between turns, which can outlive the process.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bookmark {
    path: PathBuf,
    inode: u64,
    offset: u64,
}

pub struct Reader {
    files: Files,
    path: PathBuf,
    inode: u64,
    lines: Lines,
    open: Option<OpenTurn>,
}

struct OpenTurn {
    id: TurnId,
    offset: u64,
    has_spoken: bool,
    /// The older dialect logs each image twice.
    images: Vec<String>,
}

impl Reader {
    /// Begins with the turn that has not ended, if there is one, and otherwise at the end.
    pub fn at_present(files: Files) -> io::Result<Self> {
        Self::from_the_end(files, |_| true)
    }

    pub fn at_last_turn(files: Files) -> io::Result<Self> {
        Self::from_the_end(files, |boundary| *boundary == Happening::Started)
    }

    /// Begins with the first turn that had not ended by `time`, but at most `max_turns` from the end.
    pub fn since(files: Files, time: Timestamp, max_turns: usize) -> io::Result<Self> {
        let path = files.newest().cloned().ok_or(io::ErrorKind::NotFound)?;
        let file = File::open(&path)?;
        let (mut offset, mut turns) = (None, 0);
        lines::search_backwards(&file, |start, head| {
            offset.get_or_insert(start);
            let Some((what, at)) = boundary_at(&file, start, head)? else { return Ok(None) };
            if what == Happening::Started {
                (offset, turns) = (Some(start), turns + 1);
            }
            Ok((turns == max_turns || at.is_none_or(|at| at < time)).then_some(()))
        })?;
        Self::new(files, &path, file, offset.unwrap_or(0))
    }

    /// In a file that Codex has since rewritten, this is its beginning.
    pub fn at(files: Files, bookmark: &Bookmark) -> io::Result<Self> {
        let file = File::open(&bookmark.path)?;
        let metadata = file.metadata()?;
        let is_same = metadata.ino() == bookmark.inode && metadata.len() >= bookmark.offset;
        Self::new(files, &bookmark.path, file, if is_same { bookmark.offset } else { 0 })
    }

    /// Begins at the last boundary that `counts` if that starts a turn, and otherwise at the end.
    fn from_the_end(files: Files, counts: impl Fn(&Happening) -> bool) -> io::Result<Self> {
        let path = files.newest().cloned().ok_or(io::ErrorKind::NotFound)?;
        let file = File::open(&path)?;
        let mut last_line = None;
        let turn_start = lines::search_backwards(&file, |start, head| {
            last_line.get_or_insert(start);
            Ok(match boundary_at(&file, start, head)?.map(|(what, _)| what) {
                Some(what) if !counts(&what) => None,
                Some(Happening::Started) => Some(Some(start)),
                Some(Happening::Ended(_)) => Some(None),
                _ => None,
            })
        })?;
        Self::new(files, &path, file, turn_start.flatten().or(last_line).unwrap_or(0))
    }

    fn new(files: Files, path: &Path, file: File, offset: u64) -> io::Result<Self> {
        let inode = file.metadata()?.ino();
        Ok(Self { files, path: path.to_owned(), inode, lines: Lines::new(file, offset), open: None })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Before the open turn or, if there is none, after what has been read.
    pub fn bookmark(&self) -> Bookmark {
        let offset = self.open.as_ref().map_or(self.lines.line_start, |turn| turn.offset);
        Bookmark { path: self.path.clone(), inode: self.inode, offset }
    }

    /// Passes on what has been written since the last call, and says whether anything has. Fails
    /// if the file was removed or rewritten, since the place in it is then lost.
    pub fn read(&mut self, mut on_entry: impl FnMut(Entry)) -> io::Result<bool> {
        let mut has_grown = false;
        loop {
            // Looked for first, so that nothing written before it appeared is missed.
            let next = self.files.after(&self.path);
            while self.lines.advance(|offset, line| {
                if let Some(record) = record::parse(line) {
                    place(record, offset, &mut self.open, &mut on_entry);
                }
            })? {
                has_grown = true;
            }
            let Some(next) = next else { break };
            cut_short(&mut self.open, &mut on_entry);
            *self = Self::new(self.files.clone(), &next, File::open(&next)?, 0)?;
        }
        let metadata = fs::metadata(&self.path)?;
        if metadata.ino() != self.inode || metadata.len() < self.lines.read_to {
            return Err(io::Error::other("it was rewritten"));
        }
        Ok(has_grown)
    }
}

/// The line that begins at `start` with `head`, and its time, if it begins or ends a turn.
fn boundary_at(file: &File, start: u64, head: &[u8]) -> io::Result<Option<(Happening, Option<Timestamp>)>> {
    let head = String::from_utf8_lossy(head);
    if !record::BOUNDARIES.iter().any(|name| head.contains(name)) {
        return Ok(None);
    }
    let line = lines::line_at(file, start)?.unwrap_or_default();
    let what = record::parse(&line).map(|record| record.what);
    Ok(what
        .filter(|what| matches!(what, Happening::Started | Happening::Ended(_)))
        .map(|what| (what, record::time_of(&line))))
}

/// A turn whose process was killed is never closed, and shows only by what follows it.
fn cut_short(open: &mut Option<OpenTurn>, on_entry: &mut impl FnMut(Entry)) {
    if let Some(turn) = open.take() {
        on_entry(Entry { turn: turn.id, what: Happening::Ended(TurnEnd::Interrupted) });
    }
}

/// Gives a record to its turn. What trails a turn that has ended is dropped.
fn place(record: Record, offset: u64, open: &mut Option<OpenTurn>, on_entry: &mut impl FnMut(Entry)) {
    let Record { turn: named, what, last_answer } = record;
    if what == Happening::Started {
        if open.as_ref().map(|turn| &turn.id) == named.as_ref() {
            return;
        }
        // Even if the new turn has no name, what follows is not the old one's.
        cut_short(open, on_entry);
        *open = named.clone().map(|id| OpenTurn { id, offset, has_spoken: false, images: Vec::new() });
    }
    let Some(turn) = open.as_mut().filter(|turn| named.is_none_or(|id| id == turn.id)) else { return };
    let id = turn.id.clone();
    match &what {
        Happening::Said(_) => turn.has_spoken = true,
        Happening::Image(image) if turn.images.contains(&image.id) => return,
        Happening::Image(image) if image.saved_path.is_some() || image.result.iter().any(|it| !it.is_empty()) => {
            turn.images.push(image.id.clone());
        }
        Happening::Ended(_) => {
            // The answer survives a change in how messages are logged.
            let unseen = last_answer.filter(|_| !turn.has_spoken).and_then(|text| TurnItem::said(text, None, None));
            if let Some(answer) = unseen {
                on_entry(Entry { turn: id.clone(), what: Happening::Said(answer) });
            }
            *open = None;
        }
        _ => {}
    }
    on_entry(Entry { turn: id, what });
}
