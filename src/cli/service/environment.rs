//! The variables with which the service starts. A service manager passes on none of the shell's.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::manager::Part;
use crate::cli::process::cannot_start;
use crate::cli::{logging, overlay};
use crate::model::problem::Problem;
use crate::settings::{Home, Settings};

const SYSTEM_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];
const PATHS: [&str; 5] = ["CODEX_HOME", "CODEX_SQLITE_HOME", "CODEX_CA_CERTIFICATE", "SSL_CERT_FILE", "SSL_CERT_DIR"];
const VALUES: [&str; 4] = ["LANG", "TZ", logging::FILTER_VARIABLE, overlay::PORT_VARIABLE];
const PROXIES: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];
const OVERRIDE: &str = "CODEX_BRIDGE__";
const MAX_SHEBANG_BYTES: u64 = 256;

pub fn this_program() -> Result<String, Problem> {
    plain_text("This program's path", std::env::current_exe().map_err(cannot_start)?.as_os_str())
}

/// A line break would end a unit's line, and XML has no way to write most control characters.
pub fn plain_text(what: &str, text: &OsStr) -> Result<String, Problem> {
    text.to_str().filter(|text| !text.contains(char::is_control)).map(str::to_owned).ok_or_else(|| {
        let message = format!("{what} has a control character or is not UTF-8, so a service's file cannot hold it.");
        Problem::new("not_supported", message, "Change it, and run this again.")
    })
}

/// The variables, and notes on those that the user might expect and the service will not have.
pub fn for_service(
    home: &Home,
    part: Part,
    settings: Option<&Settings>,
) -> Result<(BTreeMap<String, String>, Vec<String>), Problem> {
    let codex = settings.map(|settings| &settings.codex).filter(|_| part == Part::Bridge);
    let path = search_path(codex.filter(|codex| codex.app.is_none()).map(|codex| &*codex.bin))?;
    let mut variables = BTreeMap::from([
        ("CODEX_BRIDGE_HOME".to_owned(), plain_text("The home's path", home.root().as_os_str())?),
        ("PATH".to_owned(), path),
    ]);
    let secrets = settings.map(|settings| settings.secrets_with(home.tokens())).unwrap_or_default();
    let mut notes = Vec::new();
    for (name, value) in std::env::vars_os().filter(|(_, value)| !value.is_empty()) {
        let (name, text) = (name.to_string_lossy().into_owned(), value.to_string_lossy());
        let is_proxy = PROXIES.contains(&&*name.to_uppercase());
        let is_secret = secrets.appear_in(&text) || (text.contains('@') && (is_proxy || text.contains("://")));
        let value = if PATHS.contains(&&*name) {
            std::path::absolute(&value).map_err(cannot_start)?.into()
        } else if name.starts_with(OVERRIDE) && is_secret {
            let message = format!("{name} holds a secret, and a service's file must hold none.");
            return Err(Problem::new("invalid_settings", message, "Move it to config.toml, and unset the variable."));
        } else if name.starts_with(OVERRIDE) {
            // Dropping one could widen what Codex may do.
            notes.push(format!("The service keeps {name}, which overrides config.toml."));
            value
        } else if VALUES.contains(&&*name) || (is_proxy && !is_secret) {
            value
        } else {
            if is_proxy || codex.is_some_and(|codex| codex.pass_env.contains(&name)) {
                notes
                    .push(format!("The service will not have {name}, which may hold a secret: see docs/operating.md."));
            }
            continue;
        };
        let value = plain_text(&name, &value)?;
        variables.insert(plain_text("A variable's name", name.as_ref())?, value);
    }
    Ok((variables, notes))
}

/// The shell's `PATH`, so that Codex has the user's tools, without what depends on a working folder.
fn search_path(codex: Option<&Path>) -> Result<String, Problem> {
    let shell = std::env::var_os("PATH").unwrap_or_default();
    let mut folders: Vec<PathBuf> = std::env::split_paths(&shell).filter(|folder| folder.is_absolute()).collect();
    if let Some(codex) = codex {
        let fix = "Install it with `npm install -g @openai/codex`, or set `codex.bin` to its path.";
        let missing = |what: String| Problem::new("codex_missing", format!("{what} is not found."), fix);
        let codex = find(codex, &folders).ok_or_else(|| missing(format!("Codex ({})", codex.display())))?;
        let runtime = runtime_of(&codex).map(|name| {
            // A version manager keeps the runtime beside what it installed.
            let nearby: Vec<PathBuf> = folders.iter().cloned().chain(codex.parent().map(Path::to_owned)).collect();
            find(Path::new(&name), &nearby).ok_or_else(|| missing(format!("{name}, on which Codex runs,")))
        });
        // Some version managers put a link on `PATH` that lasts only as long as the shell.
        let programs = [Some(codex.clone()), runtime.transpose()?];
        folders.extend(programs.iter().flatten().filter_map(|program| program.parent()?.canonicalize().ok()));
    }
    let mut distinct: Vec<String> = Vec::new();
    for folder in folders.iter().map(PathBuf::as_path).chain(SYSTEM_PATH.map(Path::new)) {
        let folder = plain_text("PATH", folder.as_os_str())?;
        if !distinct.contains(&folder) && !folder.contains(':') {
            distinct.push(folder);
        }
    }
    Ok(distinct.join(":"))
}

fn find(program: &Path, folders: &[PathBuf]) -> Option<PathBuf> {
    let is_program =
        |path: &PathBuf| path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    let outright = program.is_absolute().then(|| program.to_owned());
    outright.into_iter().chain(folders.iter().map(|folder| folder.join(program))).find(is_program)
}

/// The program that a script's `#!/usr/bin/env` line looks up, such as npm's launcher's `node`.
fn runtime_of(program: &Path) -> Option<String> {
    let mut start = Vec::new();
    File::open(program).ok()?.take(MAX_SHEBANG_BYTES).read_to_end(&mut start).ok()?;
    let start = String::from_utf8_lossy(&start);
    let mut words = start.strip_prefix("#!")?.lines().next()?.split_whitespace();
    words.next().filter(|interpreter| interpreter.ends_with("/env"))?;
    words.find(|word| !word.starts_with('-') && !word.contains('=')).map(str::to_owned)
}
