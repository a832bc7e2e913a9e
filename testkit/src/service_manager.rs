//! Stand-ins for `systemctl`, `journalctl` and `launchctl`, ahead of the real ones on a bridge's `PATH`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use crate::bridge::Bridge;
use crate::process::{self, Signal};
use crate::{codex, eventually, python};

/// Drop it before its bridge: it stops the units that it started.
pub struct ServiceManager {
    pub folder: PathBuf,
}

impl ServiceManager {
    pub fn stand_in_for(bridge: &mut Bridge) -> Self {
        let folder = bridge.root().join("manager");
        fs::create_dir(&folder).unwrap();
        let script = codex::repository().join("testkit/python/service_manager.py");
        for program in ["systemctl", "journalctl", "launchctl"] {
            let (python, path) = (python::interpreter(), folder.join(program));
            fs::write(&path, format!("#!/bin/sh\nexec {python:?} -I -X utf8 {script:?} {folder:?} {program} \"$@\"\n"))
                .unwrap();
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        bridge.set_variable("PATH", &format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()));
        Self { folder }
    }

    /// Each call so far, as its words.
    pub fn calls(&self) -> Vec<Vec<String>> {
        let calls = fs::read_to_string(self.folder.join("calls")).unwrap_or_default();
        calls.lines().map(|call| serde_json::from_str(call).unwrap()).collect()
    }

    /// The processes of the units that run.
    pub fn running(&self) -> Vec<u32> {
        let files = fs::read_dir(&self.folder).into_iter().flatten().map(|entry| entry.unwrap().path());
        let records = files.filter(|file| file.extension().is_some_and(|extension| extension == "pid"));
        records
            .map(|file| fs::read_to_string(file).unwrap().parse().unwrap())
            .filter(|pid| process::is_running(*pid))
            .collect()
    }
}

impl Drop for ServiceManager {
    fn drop(&mut self) {
        self.running().into_iter().for_each(|pid| process::signal(pid, Signal::TERM));
        eventually("the units to stop", || self.running().is_empty().then_some(()));
    }
}
