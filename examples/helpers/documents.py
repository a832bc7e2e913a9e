"""A read-only helper: the paragraphs of selected documents that share words with the message."""

import argparse
import json
import math
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

MAX_FILES = 1000
MAX_FILE_BYTES = 1 << 20
MAX_PASSAGES = 5
MAX_PASSAGE_CHARS = 1500
IDEOGRAPHS = "\u3400-\u9fff"


def words(text: str) -> set[str]:
    """Ideographs count singly, and words of under four letters say too little."""
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    return set(re.findall(rf"[{IDEOGRAPHS}]|[^\W{IDEOGRAPHS}]{{4,}}", bare))


def files(selected: list[Path]) -> Iterator[tuple[str, Path]]:
    """Each named file, and the text files directly in each named folder, under a name without its parents."""
    for path in selected:
        if not path.is_dir():
            yield path.name, path
            continue
        for child in sorted(path.iterdir()):
            is_plain = child.is_file() and not child.is_symlink() and not child.name.startswith(".")
            if is_plain and child.suffix.lower() in (".md", ".txt"):
                yield f"{path.name}/{child.name}", child


def passages(name: str, path: Path) -> Iterator[tuple[str, str]]:
    if path.stat().st_size > MAX_FILE_BYTES:
        sys.exit(f"{name} is over 1 MiB.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        sys.exit(f"{name} is not UTF-8 text.")
    line = 1
    for paragraph in "\n".join(row.rstrip() for row in text.splitlines()).split("\n\n"):
        for start in range(0, len(paragraph), MAX_PASSAGE_CHARS):
            yield f"{name}:{line}", paragraph[start : start + MAX_PASSAGE_CHARS].strip()
        line += paragraph.count("\n") + 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("selected", nargs="+", type=Path, help="text files, or folders of .md and .txt files")
    selected = list(files(parser.parse_args().selected))
    if len(selected) > MAX_FILES:
        sys.exit(f"More than {MAX_FILES} files are selected.")
    asked = words(json.load(sys.stdin.buffer)["query"])
    found = [(place, text, words(text) & asked) for file in selected for place, text in passages(*file)]
    spread = Counter(word for _, _, shared in found for word in shared)
    weight = {word: math.log(1 + len(found) / count) for word, count in spread.items()}
    found.sort(key=lambda passage: -sum(weight[word] for word in passage[2]))
    best = [f"{place}\n{text}" for place, text, shared in found[:MAX_PASSAGES] if shared]
    provenance = {"source": "selected documents", "files": len(selected)}
    print(json.dumps({"provenance": provenance, "text": "\n\n".join(best) or "Nothing matches the message."}))


if __name__ == "__main__":
    main()
