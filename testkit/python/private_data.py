"""Fails if a file named on standard input, with NULs between the names, holds what must not be published.

A finding gives the place and the kind, and never the text.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

PRIVATE_FILE = re.compile(
    r"\.env(\.(?!example$).*)?|.*\.(env|pem|key|p12|pfx|log|sqlite(-wal|-shm)?|db|tar\.zst)|id_(rsa|ecdsa|ed25519)"
    r"|auth\.json|(operator|view)-token|\.DS_Store|\.netrc|\.npmrc",
    re.IGNORECASE,
)
# A database of each released format. Its content is searched like any other file's.
FIXTURE = re.compile(r"tests/service/machine/version-\d+\.sqlite")
# Each kind, what it looks like, and what marks one as made up.
KINDS = [
    ("a private key", r"-----BEGIN [A-Z ]*PRIVATE KEY-----\s*(\\n)?[A-Za-z0-9+/]{20}", None),
    ("a token", r"\b(xox[abeprs]-\d{6}|xapp-\d-\w{6}|\d{8,10}:AA[\w-]{33}|EAA[A-Za-z0-9]{60})", None),
    ("a token", r"\b(sk-[\w-]{32}|gh[pousr]_\w{30}|github_pat_\w{30}|AKIA[A-Z0-9]{16})", None),
    ("a token", r"\beyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{20}", None),
    ("a home path", r"(?<![\w./}-])/(Users|home|root)/[\w.-]+", r"/(you|owner)$"),
    (
        "an e-mail address",
        r"[\w.%+-]+@[a-z0-9-]+(\.[a-z0-9-]+)*\.[a-z][a-z0-9]+\b",
        r"[@.](example\.(com|org|net)|example|test|invalid|thread\.(tac)?v2)$",
    ),
    # 555-0100 to 555-0199 are set aside for fiction.
    (
        "a phone number",
        r"(?<![\w+])\+[1-9](?:[ ().-]{0,2}\d){8,14}|\(\d{3}\) ?\d{3}-\d{4}|(?<![\w-])\d{3}-\d{3}-\d{4}(?![\w-])",
        r"555\W*01\d\d",
    ),
]


def findings(path: Path) -> Iterator[str]:
    if path.is_symlink():
        yield f"{path}: a symlink"
    elif PRIVATE_FILE.fullmatch(path.name) and not FIXTURE.fullmatch(str(path)):
        yield f"{path}: a private file"
    elif path.is_file():
        text = path.read_bytes().decode(errors="replace")
        for kind, looks, made_up in KINDS:
            for found in re.finditer(looks, text, re.IGNORECASE if kind == "an e-mail address" else 0):
                if not (made_up and re.search(made_up, found[0], re.IGNORECASE)):
                    line = text.count("\n", 0, found.start()) + 1
                    yield f"{path}:{line}: {kind}"


names = [name for name in sys.stdin.read().split("\0") if name]
found = [finding for name in names for finding in findings(Path(name))]
sys.exit("\n".join(found) or None if names else "No file was named.")
