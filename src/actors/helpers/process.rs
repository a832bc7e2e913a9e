//! One run of a helper: no shell, no environment, and a process group that always ends.

use std::io;
use std::process::{ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStderr, Command};
use tokio::time::timeout;

use super::Helper;

/// Only the end of standard error is kept.
const KEPT_ERROR_BYTES: usize = 4 << 10;
const MAX_ERROR_BYTES: usize = 1 << 20;

pub struct Ended {
    pub status: ExitStatus,
    pub output: Vec<u8>,
    pub errors: Vec<u8>,
}

/// Ends the group when dropped, so also at a limit, a restart or a shutdown.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        // An error means that the group is already empty.
        let _ = self.0.map(|group| kill_process_group(group, Signal::KILL));
    }
}

fn unreadable(error: io::Error) -> String {
    format!("could not be read from ({error})")
}

/// An error completes the sentence "The helper …".
pub async fn run(helper: &Helper, input: &[u8]) -> Result<Ended, String> {
    let mut command = Command::new(&helper.command);
    command.args(&helper.args).env_clear().current_dir("/").process_group(0).kill_on_drop(true);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(|error| format!("could not be started ({error})"))?;
    let group = Group(child.id().and_then(|id| Pid::from_raw(id.cast_signed())));
    let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let (Some(mut stdin), Some(stdout), Some(stderr)) = pipes else { unreachable!("all three are piped") };

    let feeding = async move {
        // A helper need not read its input.
        let _ = stdin.write_all(input).await;
        Ok(())
    };
    let waiting = async {
        let status = child.wait().await;
        // Whatever it left behind would hold the pipes open.
        drop(group);
        status.map_err(unreadable)
    };
    let reading = async {
        let mut output = Vec::new();
        let length = stdout.take(helper.max_bytes + 1).read_to_end(&mut output).await.map_err(unreadable)?;
        (length as u64 <= helper.max_bytes)
            .then_some(output)
            .ok_or(format!("printed more than {} bytes", helper.max_bytes))
    };
    let all = async { tokio::try_join!(feeding, waiting, reading, last_errors(stderr)) };
    let late = format!("did not finish within {} ms", helper.timeout.as_millis());
    let ((), status, output, errors) = timeout(helper.timeout, all).await.or(Err(late))??;
    Ok(Ended { status, output, errors })
}

async fn last_errors(mut stderr: ChildStderr) -> Result<Vec<u8>, String> {
    let (mut kept, mut total) = (Vec::with_capacity(2 * KEPT_ERROR_BYTES), 0);
    while total <= MAX_ERROR_BYTES {
        match stderr.read_buf(&mut kept).await.map_err(unreadable)? {
            0 => return Ok(kept),
            read => total += read,
        }
        kept.drain(..kept.len().saturating_sub(KEPT_ERROR_BYTES));
    }
    Err(format!("printed more than {MAX_ERROR_BYTES} bytes of errors"))
}
