//! Every line of a thread from its very first, across forks, reverts and packed files.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::files::by_rollout_id;
use super::lines::{BLOCK_BYTES, Lines};

/// Forks of forks. It also ends a chain that loops.
const MAX_BASES: usize = 1000;
/// Compared to tell a file that grew from one that was written anew.
const TAIL_BYTES: u64 = 64;

pub enum Piece<'a> {
    Line(Place, &'a [u8]),
    TooLong,
    /// The file that holds what came before is gone.
    Gap,
}

/// Where a line lies, so that what is large in it need not stay in memory.
#[derive(Clone)]
pub struct Place {
    file: Arc<Path>,
    offset: u64,
}

pub struct History {
    source: Source,
    tail: Vec<u8>,
}

struct Source {
    /// As the catalog has it, even while the file is packed.
    path: Arc<Path>,
    inode: u64,
    lines: Lines,
    packed: Option<zstd::Decoder<'static, BufReader<File>>>,
}

impl History {
    /// Passes on what the thread inherited. Its own file is left to [`Self::read`].
    pub fn open(codex_home: &Path, path: &Path, mut on_piece: impl FnMut(Piece<'_>)) -> io::Result<Self> {
        let mut file: Arc<Path> = path.into();
        let source = Source::open(&file, 0)?;
        let mut bases = Vec::new();
        while let Some((rollout, end)) = base_of(&file)? {
            let Some(found) = by_rollout_id(codex_home, &rollout).filter(|_| bases.len() < MAX_BASES) else {
                on_piece(Piece::Gap);
                break;
            };
            file = found.into();
            bases.push((file.clone(), end));
        }
        for (file, end) in bases.iter().rev() {
            Source::open(file, 0)?.read_before(*end, &mut on_piece)?;
        }
        Ok(Self { source, tail: Vec::new() })
    }

    /// False once the file has been replaced, cut, packed or unpacked, or is not `path`.
    pub fn continues_in(&self, path: &Path) -> io::Result<bool> {
        let is_same = *self.source.path == *path && fs::metadata(on_disk(path))?.ino() == self.source.inode;
        Ok(is_same && self.source.tail().is_ok_and(|tail| tail == self.tail))
    }

    /// Passes on the lines that have been completed since the last call.
    pub fn read(&mut self, on_piece: impl FnMut(Piece<'_>)) -> io::Result<()> {
        self.source.read_before(u64::MAX, on_piece)?;
        self.tail = self.source.tail()?;
        Ok(())
    }
}

impl Place {
    /// `Null` if the line is damaged or not yet whole.
    pub fn record(&self) -> io::Result<Value> {
        let mut record = Value::Null;
        Source::open(&self.file, self.offset)?.read_before(self.offset + 1, |piece| {
            if let Piece::Line(_, line) = piece {
                record = serde_json::from_slice(line).unwrap_or_default();
            }
        })?;
        Ok(record)
    }
}

impl Source {
    fn open(path: &Arc<Path>, offset: u64) -> io::Result<Self> {
        let stored = on_disk(path);
        let file = File::open(&stored)?;
        let mut packed = None;
        if stored.extension().is_some_and(|extension| extension == "zst") {
            let decoder = packed.insert(zstd::Decoder::new(file.try_clone()?)?);
            io::copy(&mut decoder.take(offset), &mut io::sink())?;
        }
        Ok(Self { path: path.clone(), inode: file.metadata()?.ino(), lines: Lines::new(file, offset), packed })
    }

    fn read_before(&mut self, end: u64, mut on_piece: impl FnMut(Piece<'_>)) -> io::Result<()> {
        let mut on_line = |offset, line: &[u8]| match line {
            _ if offset >= end => {}
            [] => on_piece(Piece::TooLong),
            _ => on_piece(Piece::Line(Place { file: self.path.clone(), offset }, line)),
        };
        let mut has_more = true;
        while has_more && self.lines.line_start < end {
            has_more = match &mut self.packed {
                None => self.lines.advance(&mut on_line)?,
                Some(decoder) => {
                    let mut block = Vec::new();
                    decoder.take(BLOCK_BYTES as u64).read_to_end(&mut block)?;
                    self.lines.feed(&block, &mut on_line);
                    !block.is_empty()
                }
            };
        }
        Ok(())
    }

    /// The last bytes that were read, as they are on disk now. A packed file never changes.
    fn tail(&self) -> io::Result<Vec<u8>> {
        let length = if self.packed.is_some() { 0 } else { self.lines.read_to.min(TAIL_BYTES) };
        let mut tail = vec![0; length as usize];
        self.lines.file.read_exact_at(&mut tail, self.lines.read_to - length)?;
        Ok(tail)
    }
}

fn on_disk(path: &Path) -> PathBuf {
    if path.exists() { path.to_owned() } else { path.with_added_extension("zst") }
}

/// The rollout that a fork or revert goes on from, and how many of its bytes count.
fn base_of(file: &Arc<Path>) -> io::Result<Option<(String, u64)>> {
    let first = Place { file: file.clone(), offset: 0 }.record()?;
    let base = &first["payload"]["history_base"];
    Ok(base["thread_id"].as_str().map(str::to_owned).zip(base["end_byte_offset"].as_u64()))
}
