//! Links a release build for Linux so that fewer of its pages are resident.

use std::env::var;
use std::process::Command;

/// The first that loads packed relocations.
const GLIBC_MINOR: u32 = 36;

fn main() {
    println!("cargo::rerun-if-changed=layout.ld");
    let get = |name| var(name).unwrap_or_default();
    // gold and mold cannot read the script.
    let has_own_linker = var("RUSTC_LINKER").is_ok()
        || ["fuse-ld", "ld-path", "linker"].iter().any(|flag| get("CARGO_ENCODED_RUSTFLAGS").contains(flag));
    let is_native_linux = get("TARGET") == get("HOST") && get("TARGET").ends_with("linux-gnu");
    if get("PROFILE") != "release" || !is_native_linux || has_own_linker {
        return;
    }
    println!("cargo::rustc-link-arg-bins=-T{}/layout.ld", get("CARGO_MANIFEST_DIR"));
    if glibc_minor() >= Some(GLIBC_MINOR) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn glibc_minor() -> Option<u32> {
    let answer = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout;
    String::from_utf8(answer).ok()?.trim().strip_prefix("glibc 2.")?.split('.').next()?.parse().ok()
}
