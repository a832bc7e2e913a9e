//! Whole lines of a file that is still being written, and may be gigabytes long.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

pub const BLOCK_BYTES: usize = 256 << 10;
/// An image is logged inline. A longer line is skipped.
pub const MAX_LINE_BYTES: usize = 64 << 20;
/// A record's type stands within this many bytes of its start.
pub const HEAD_BYTES: usize = 256;

pub struct Lines {
    pub file: File,
    /// Where the line that is not yet whole begins.
    pub line_start: u64,
    pub read_to: u64,
    partial: Vec<u8>,
}

impl Lines {
    pub fn new(file: File, offset: u64) -> Self {
        Self { file, line_start: offset, read_to: offset, partial: Vec::new() }
    }

    /// Reads one block and [`Self::feed`]s it. False at the end of the file.
    pub fn advance(&mut self, on_line: impl FnMut(u64, &[u8])) -> io::Result<bool> {
        let unread = self.file.metadata()?.len().saturating_sub(self.read_to);
        let mut block = vec![0; unread.min(BLOCK_BYTES as u64) as usize];
        self.file.read_exact_at(&mut block, self.read_to)?;
        self.feed(&block, on_line);
        Ok(!block.is_empty())
    }

    /// Passes on each line that `block` completes, with its offset. One that is too long comes empty.
    pub fn feed(&mut self, mut block: &[u8], mut on_line: impl FnMut(u64, &[u8])) {
        while !block.is_empty() {
            let piece;
            (piece, block) = block.split_at(memchr::memchr(b'\n', block).map_or(block.len(), |at| at + 1));
            self.read_to += piece.len() as u64;
            let (fits, is_whole) = (self.read_to - self.line_start <= MAX_LINE_BYTES as u64, piece.ends_with(b"\n"));
            if !fits {
                self.partial = Vec::new();
            } else if !is_whole || !self.partial.is_empty() {
                self.partial.extend_from_slice(piece);
            }
            if is_whole {
                let joined = std::mem::take(&mut self.partial);
                if !fits {
                    log::warn!("a line of over {} MiB in a rollout was skipped", MAX_LINE_BYTES >> 20);
                }
                on_line(self.line_start, if fits && joined.is_empty() { piece } else { &joined });
                self.line_start = self.read_to;
            }
        }
    }
}

/// The whole line that begins at `offset`, if there is one yet.
pub fn line_at(file: &File, offset: u64) -> io::Result<Option<Vec<u8>>> {
    let (mut lines, mut found) = (Lines::new(file.try_clone()?, offset), None);
    while lines.line_start == offset
        && lines.advance(|at, line| {
            if at == offset {
                found = Some(line.to_vec());
            }
        })?
    {}
    Ok(found)
}

/// Shows `visit` the offset and first bytes of each line, last line first, until it gives a value.
/// After a final newline, the last line is the empty one that is yet to be written.
pub fn search_backwards<T>(
    file: &File,
    mut visit: impl FnMut(u64, &[u8]) -> io::Result<Option<T>>,
) -> io::Result<Option<T>> {
    let length = file.metadata()?.len();
    let mut end = length;
    loop {
        let start = end.saturating_sub(BLOCK_BYTES as u64);
        let mut block = vec![0; (length.min(end + HEAD_BYTES as u64) - start) as usize];
        file.read_exact_at(&mut block, start)?;
        let after_newlines = (0..(end - start) as usize).rev().filter(|at| block[*at] == b'\n').map(|at| at + 1);
        for at in after_newlines.chain((start == 0).then_some(0)) {
            if let Some(found) = visit(start + at as u64, &block[at..block.len().min(at + HEAD_BYTES)])? {
                return Ok(Some(found));
            }
        }
        if start == 0 {
            return Ok(None);
        }
        end = start;
    }
}
