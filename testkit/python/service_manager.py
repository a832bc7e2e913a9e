"""A stand-in for systemctl, journalctl and launchctl that really starts a unit from its file.

The first argument is a folder for its state, and the second the program that it plays.
"""

import json
import os
import plistlib
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

state, program, arguments = Path(sys.argv[1]), sys.argv[2], sys.argv[3:]
UNITS = Path.home() / ".config/systemd/user"
DOMAIN = f"gui/{os.getuid()}"


def running(name: str) -> int:
    record = state / f"{name}.pid"
    if not record.exists():
        return 0
    shown = subprocess.run(["ps", "-o", "stat=", "-p", record.read_text()], capture_output=True, check=False).stdout
    return int(record.read_text()) if shown.strip()[:1] not in (b"", b"Z") else 0


def start(name: str, command: list[str], variables: dict[str, str], log: Path) -> None:
    with log.open("ab") as errors:
        child = subprocess.Popen(
            command,
            env={"HOME": str(Path.home()), **variables},
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
        )
    (state / f"{name}.pid").write_text(str(child.pid))


def stop(name: str, *, wait: bool) -> None:
    if pid := running(name):
        os.kill(pid, signal.SIGTERM)
    while wait and running(name):
        time.sleep(0.02)


def unit_values(name: str, key: str) -> list[str]:
    lines = (UNITS / name).read_text().replace("%%", "%").splitlines()
    return [word for line in lines if line.startswith(f"{key}=") for word in shlex.split(line.partition("=")[2])]


def systemctl() -> None:
    match arguments:
        case ["--user", "daemon-reload"]:
            pass
        case ["--user", "show", _, name]:
            # Another folder of units, as /etc/systemd/user is.
            file = next((str(folder / name) for folder in (UNITS, state) if (folder / name).exists()), "")
            pid = running(name)
            states = "ActiveState=active\nSubState=running" if pid else "ActiveState=inactive\nSubState=dead"
            print(f"MainPID={pid}\n{states}\nFragmentPath={file}")
        case ["--user", "enable", name] if (UNITS / name).exists():
            pass
        case ["--user", "restart", name]:
            stop(name, wait=True)
            variables = dict(word.split("=", 1) for word in unit_values(name, "Environment"))
            start(name, unit_values(name, "ExecStart"), variables, state / f"{name}.journal")
        case ["--user", "disable", "--now", name] if (UNITS / name).exists():
            stop(name, wait=True)
        case _:
            sys.exit(f"unexpected: {arguments}")


def journalctl() -> None:
    options = dict(word.split("=", 1) for word in arguments if "=" in word)
    lines = (state / f"{options['--user-unit']}.journal").read_text().splitlines()
    print("\n".join(lines[-int(options["--lines"]) :]))


def loaded_from(label: str) -> str | None:
    """As under launchd, a job that was booted out stays listed until its process has ended."""
    record = state / f"{label}.loaded"
    is_gone = (state / f"{label}.leaving").exists() and not running(label)
    return record.read_text() if record.exists() and not is_gone else None


def launchctl() -> None:
    action, target, *rest = arguments
    assert target.startswith(DOMAIN), target
    label = target.removeprefix(f"{DOMAIN}/")
    match action:
        case "enable":
            pass
        case "print" | "bootout" if not loaded_from(label):
            print(f'Could not find service "{label}" in domain', file=sys.stderr)
            sys.exit(113 if action == "print" else 3)
        case "print":
            pid = running(label)
            status = f"\tstate = running\n\tpid = {pid}" if pid else "\tstate = not running"
            print(
                f"{target} = {{\n\tpath = {loaded_from(label)}\n\tendpoints = {{\n\t\tstate = active\n\t}}\n{status}\n}}"
            )
        case "bootout":
            (state / f"{label}.leaving").touch()
            stop(label, wait=False)
        case "bootstrap":
            job = plistlib.loads(Path(rest[0]).read_bytes())
            label = job["Label"]
            if loaded_from(label):
                sys.exit("Bootstrap failed: 5: Input/output error")
            (state / f"{label}.leaving").unlink(missing_ok=True)
            (state / f"{label}.loaded").write_text(rest[0])
            start(label, job["ProgramArguments"], job["EnvironmentVariables"], Path(job["StandardErrorPath"]))
        case _:
            sys.exit(f"unexpected: {arguments}")


with (state / "calls").open("a") as calls:
    print(json.dumps([program, *arguments]), file=calls)
{"systemctl": systemctl, "journalctl": journalctl, "launchctl": launchctl}[program]()
