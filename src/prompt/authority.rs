//! The seven authority files, and the one function that validates them.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Parser, Tag};

use crate::model::problem::Problem;
use crate::render::excerpt;
use crate::settings::private::{self, Flaw, shell_word};

pub const FILES: [&str; 7] =
    ["AGENTS.md", "SOUL.md", "USER.md", "SOURCE_RULES.md", "TOOLS.md", "IDENTITY.md", "WORKFLOW_AUTO.md"];
/// Codex cuts a context value at about 40,000 bytes without saying so.
pub const MAX_FILE_BYTES: u64 = 32 << 10;
const MAX_FAULTS_SHOWN: usize = 10;

#[derive(Debug)]
pub struct Authority {
    folder: PathBuf,
    bodies: Vec<String>,
}

/// What is wrong with one file, and how to mend it.
struct Fault(String, String);

impl Authority {
    /// Reads and validates the folder. The error names every faulty file.
    pub fn load(folder: &Path) -> Result<Self, Problem> {
        let mut names = list(folder).map_err(|flaw| {
            Problem::new("authority_invalid", format!("The authority folder {flaw}."), flaw.fix(folder))
        })?;
        let (mut bodies, mut faults) = (Vec::new(), Vec::new());
        for expected in FILES {
            let exact = names.iter().position(|name| name == expected);
            let position = exact.or_else(|| names.iter().position(|name| is_named(name, expected)));
            let name = position.map_or_else(|| expected.to_owned(), |position| names.remove(position));
            match read(folder, &name) {
                Ok(body) => bodies.push(body),
                Err(fault) => faults.push(fault),
            }
        }
        faults.extend(names.iter().map(|name| {
            let fix = format!("Move it out: `mv {} ~/`", shell_word(&folder.join(name)));
            Fault(format!("{name} is unexpected: only the seven files belong in the folder"), fix)
        }));
        if faults.is_empty() {
            return Ok(Self { folder: folder.to_owned(), bodies });
        }
        let (what, mut fixes): (Vec<_>, Vec<_>) = faults
            .into_iter()
            .take(MAX_FAULTS_SHOWN)
            .map(|Fault(what, fix)| (format!("Authority file {what}."), fix))
            .unzip();
        fixes.dedup();
        Err(Problem::new("authority_invalid", what.join(" "), fixes.join("\n")))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Names and bodies, in the fixed order.
    pub fn files(&self) -> impl Iterator<Item = (&'static str, &str)> {
        FILES.into_iter().zip(self.bodies.iter().map(String::as_str))
    }
}

pub fn is_named(name: &str, expected: &str) -> bool {
    name.trim().eq_ignore_ascii_case(expected)
}

/// The folder's entries, without those that file managers and editors leave behind.
pub fn list(folder: &Path) -> Result<Vec<String>, Flaw> {
    private::check_folder(folder)?;
    let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.retain(|name| !is_litter(name));
    names.sort();
    Ok(names)
}

fn is_litter(name: &str) -> bool {
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_swap_file = (extension.len() == 3 && extension.starts_with("sw")) || matches!(extension, "kate-swp" | "tmp");
    // Vim creates 4913 for a moment to see whether it can write to the folder.
    matches!(name, ".DS_Store" | "Thumbs.db" | "desktop.ini" | "4913")
        || is_swap_file
        || name.ends_with('~')
        || ["._", ".#", ".goutputstream-"].iter().any(|prefix| name.starts_with(prefix))
        || (name.starts_with('#') && name.ends_with('#'))
}

fn read(folder: &Path, name: &str) -> Result<String, Fault> {
    let path = folder.join(name);
    let text =
        private::read_text(&path, MAX_FILE_BYTES).map_err(|flaw| Fault(format!("{name} {flaw}"), flaw.fix(&path)))?;
    if text.trim().is_empty() {
        return Err(Fault(format!("{name} is empty"), "Write its instructions.".to_owned()));
    }
    match first_placeholder(&text) {
        Some(placeholder) => Err(Fault(
            format!("{name} still holds the placeholder {}", excerpt(placeholder)),
            "Fill it in, or mark it as code if you mean it literally.".to_owned(),
        )),
        None => Ok(text.trim().to_owned()),
    }
}

/// A name in double braces, outside Markdown code.
pub fn first_placeholder(text: &str) -> Option<&str> {
    if !text.contains("{{") {
        return None;
    }
    let code: Vec<_> = Parser::new(text)
        .into_offset_iter()
        .filter_map(|(event, range)| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_))).then_some(range))
        .collect();
    text.match_indices("{{").find_map(|(start, _)| {
        let inside = &text[start + 2..];
        let length = inside.find(|c: char| !c.is_alphanumeric() && !"_- ".contains(c))?;
        let is_placeholder = inside[length..].starts_with("}}") && !inside[..length].trim().is_empty();
        (is_placeholder && !code.iter().any(|range| range.contains(&start))).then(|| &text[start..start + length + 4])
    })
}

#[cfg(test)]
mod tests {
    use std::fs::Permissions;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    fn valid_folder() -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        private::ensure_folder(folder.path()).unwrap();
        for name in FILES {
            private::write(&folder.path().join(name), &format!("# {name}\nRules")).unwrap();
        }
        folder
    }

    #[test]
    fn each_fault_names_its_file_and_cause() {
        type Damage = fn(&Path);
        let faults: [(&str, Damage); 9] = [
            ("SOUL.md is missing", |soul| fs::remove_file(soul).unwrap()),
            ("SOUL.md is empty", |soul| fs::write(soul, "\u{feff} \r\n").unwrap()),
            ("SOUL.md is too large", |soul| fs::write(soul, "x".repeat(MAX_FILE_BYTES as usize + 1)).unwrap()),
            ("SOUL.md is not UTF-8", |soul| fs::write(soul, b"\xff\xfeh\0i\0").unwrap()),
            ("SOUL.md still holds the placeholder {{ TONE }}", |soul| fs::write(soul, "Be {{ TONE }}.").unwrap()),
            ("SOUL.md is too permissive", |soul| fs::set_permissions(soul, Permissions::from_mode(0o640)).unwrap()),
            ("NOTES.md is unexpected", |soul| fs::write(soul.with_file_name("NOTES.md"), "x").unwrap()),
            ("SOUL.md is a symlink", |soul| {
                fs::remove_file(soul).unwrap();
                symlink("USER.md", soul).unwrap();
            }),
            ("SOUL.md is not a regular file", |soul| {
                fs::remove_file(soul).unwrap();
                fs::create_dir(soul).unwrap();
            }),
        ];
        for (expected, damage) in faults {
            let folder = valid_folder();
            damage(&folder.path().join("SOUL.md"));
            let problem = Authority::load(folder.path()).unwrap_err();
            assert!(problem.message.contains(expected), "{problem}");
        }
    }

    #[test]
    fn files_as_people_save_them_read_the_same() {
        let folder = valid_folder();
        let clean = Authority::load(folder.path()).unwrap();
        let path = |name| folder.path().join(name);
        fs::write(path("SOUL.md"), "\u{feff}# SOUL.md\r\nRules  \r\n\r\n").unwrap();
        fs::rename(path("USER.md"), path("user.MD")).unwrap();
        for litter in [".DS_Store", ".SOUL.md.swp", "SOUL.md~", "#SOUL.md#", "._SOUL.md", "4913"] {
            fs::write(path(litter), "x").unwrap();
        }
        symlink("nowhere", path(".#SOUL.md")).unwrap();
        assert_eq!(Authority::load(folder.path()).unwrap().bodies, clean.bodies);
    }

    #[test]
    fn braces_in_code_are_no_placeholder() {
        assert_eq!(first_placeholder("Use `{{name}}`, ${{ secrets.KEY }}, {{}}\n\n```\n{{X}}\n```"), None);
    }
}
