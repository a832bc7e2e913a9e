"""A read-only helper: the coming days' events from iCalendar (.ics) files.

An event whose time zone or repeat rule it cannot follow is listed as such, never guessed at.
"""

from __future__ import annotations

import argparse
import calendar
import json
import re
import sys
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo

MAX_FILE_BYTES = 32 << 20
MAX_LINES = 100
MAX_TEXT_CHARS = 100
DAY = timedelta(days=1)
WEEKDAYS = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"]
RULE_PARTS = {"FREQ", "INTERVAL", "COUNT", "UNTIL", "WKST", "BYDAY", "BYMONTH", "BYMONTHDAY"}
PROPERTY = re.compile(r'([\w-]+)((?:;(?:"[^"]*"|[^":;])*)*):(.*)')

# By name, each property's parameters and value.
Event = dict[str, list[tuple[str, str]]]


def events(path: Path) -> Iterator[Event]:
    if path.stat().st_size > MAX_FILE_BYTES:
        sys.exit(f"{path.name} is over 32 MiB.")
    # A fold may fall inside a character, so lines are joined before they are decoded.
    text = re.sub(rb"[\r\n]+[ \t]", b"", path.read_bytes()).decode("utf-8-sig")
    if "END:VCALENDAR" not in text.upper():
        sys.exit(f"{path.name} is not a whole iCalendar file.")
    components: list[Event] = [{}]
    for match in filter(None, map(PROPERTY.fullmatch, re.split(r"[\r\n]+", text))):
        name, parameters, content = match[1].upper(), match[2], match[3].strip()
        if name == "BEGIN":
            components.append({})
        elif name != "END":
            components[-1].setdefault(name, []).append((parameters, content))
        elif content.upper() == "VEVENT":
            yield components.pop()
        else:
            components.pop()


def value(event: Event, name: str) -> str:
    return event[name][0][1] if name in event else ""


def readable(event: Event, name: str) -> str:
    return re.sub(r"\\(.)", lambda match: " " if match[1] in "nN" else match[1], value(event, name))[:MAX_TEXT_CHARS]


def moment(parameters: str, text: str, local: tzinfo) -> datetime:
    named = re.search(r'TZID="?([^";]+)', parameters, re.IGNORECASE)
    zone = timezone.utc if text.upper().endswith("Z") else ZoneInfo(named[1]) if named and len(text) > 8 else local
    hour, minute, second = (int(text[at : at + 2] or 0) for at in (9, 11, 13))
    return datetime(int(text[:4]), int(text[4:6]), int(text[6:8]), hour, minute, second, tzinfo=zone)


def moments(event: Event, name: str, local: tzinfo) -> list[datetime]:
    return [moment(parameters, text, local) for parameters, texts in event.get(name, []) for text in texts.split(",")]


def length(event: Event, start: datetime, local: tzinfo) -> timedelta:
    if "DTEND" in event:
        return moments(event, "DTEND", local)[0] - start
    seconds = {"W": 604800, "D": 86400, "H": 3600, "M": 60, "S": 1}
    parts = re.findall(r"(\d+)([WDHMS])", value(event, "DURATION").upper())
    stated = timedelta(seconds=sum(int(count) * seconds[unit] for count, unit in parts))
    return stated or (DAY if len(value(event, "DTSTART")) == 8 else timedelta())


def repeats_on(day: date, first: date, rule: dict[str, str]) -> bool:
    week_start = WEEKDAYS.index(rule.get("WKST", "MO"))
    periods = {
        "DAILY": (day - first).days,
        "WEEKLY": ((day - first).days + (first.weekday() - week_start) % 7) // 7,
        "MONTHLY": (day.year - first.year) * 12 + day.month - first.month,
        "YEARLY": day.year - first.year,
    }[rule["FREQ"]]
    last = calendar.monthrange(day.year, day.month)[1]
    weekday = WEEKDAYS[day.weekday()]
    names = {
        "BYMONTH": [str(day.month)],
        "BYMONTHDAY": [str(day.day), str(day.day - last - 1)],
        "BYDAY": [weekday, f"{(day.day + 6) // 7}{weekday}", f"-{(last - day.day) // 7 + 1}{weekday}"],
    }
    matches = (set(names[part]) & set(rule[part].split(",")) for part in names if part in rule)
    return periods % int(rule.get("INTERVAL", "1")) == 0 and all(matches)


def repeats(text: str, start: datetime, since: datetime, until: datetime) -> Iterator[datetime]:
    rule = dict(part.split("=") for part in re.sub(r"(?<=[=,])\+?0?(?=\d)", "", text.upper()).split(";") if part)
    if last := rule.get("UNTIL"):
        until = min(until, moment("", last if "T" in last else f"{last}T235959", start.tzinfo or timezone.utc))
    if until < since:
        return
    frequency = rule["FREQ"]
    if set(rule) - RULE_PARTS or (frequency == "YEARLY" and "BYDAY" in rule and "BYMONTH" not in rule):
        raise ValueError(text)
    if "BYDAY" not in rule and "BYMONTHDAY" not in rule:
        rule |= {
            "WEEKLY": {"BYDAY": WEEKDAYS[start.weekday()]},
            "MONTHLY": {"BYMONTHDAY": str(start.day)},
            "YEARLY": {"BYMONTHDAY": str(start.day), "BYMONTH": rule.get("BYMONTH", str(start.month))},
        }.get(frequency, {})
    # Only a count needs the days before the window.
    left = int(rule.get("COUNT", sys.maxsize)) - 1
    candidate = start + DAY * (1 if "COUNT" in rule else max(1, (since - start).days - 1))
    while left > 0 and candidate <= until:
        if repeats_on(candidate.date(), start.date(), rule):
            left -= 1
            yield candidate
        candidate += DAY


def occurrences(
    event: Event, moved: list[Event], since: datetime, until: datetime, local: tzinfo
) -> Iterator[tuple[datetime, str]]:
    start = moments(event, "DTSTART", local)[0]
    lasts = length(event, start, local)
    starts = {start, *moments(event, "RDATE", local)}
    if "RRULE" in event:
        starts.update(repeats(value(event, "RRULE"), start, since - lasts, until))
    starts -= {*moments(event, "EXDATE", local), *(moments(other, "RECURRENCE-ID", local)[0] for other in moved)}
    what = " at ".join(filter(None, [readable(event, "SUMMARY") or "(no title)", readable(event, "LOCATION")]))
    for begins in starts:
        if begins < until and (begins >= since or begins + lasts > since):
            first, end = begins.astimezone(local), (begins + lasts).astimezone(local)
            if len(value(event, "DTSTART")) == 8:
                span = "all day" + (f" to {end - DAY:%Y-%m-%d}" if lasts > DAY else "")
            else:
                span = f"{first:%H:%M} to " + end.strftime("%H:%M" if end.date() == first.date() else "%Y-%m-%d %H:%M")
            yield first, f"{first:%a %Y-%m-%d} {span}: {what}"


def agenda(everything: list[Event], since: datetime, until: datetime, local: tzinfo) -> list[str]:
    moved: dict[str, list[Event]] = {}
    for event in everything:
        if "RECURRENCE-ID" in event:
            moved.setdefault(value(event, "UID"), []).append(event)
    found: list[tuple[datetime, str]] = []
    for event in everything:
        dates = value(event, "DTSTART")[:8], value(event, "DTEND")[:8] or "9"
        is_far = dates[0] > f"{until + DAY:%Y%m%d}" or dates[1] < f"{since - DAY:%Y%m%d}"
        if value(event, "STATUS").upper() == "CANCELLED" or (is_far and not event.keys() & {"RRULE", "RDATE"}):
            continue
        exceptions = [] if "RECURRENCE-ID" in event else moved.get(value(event, "UID"), [])
        try:
            found += occurrences(event, exceptions, since, until, local)
        except (ValueError, LookupError, ArithmeticError):
            written = " ".join(":".join(event[name][0]).lstrip(";:") for name in ("DTSTART", "RRULE") if name in event)
            found.append((until, f"Time not understood: {readable(event, 'SUMMARY')} ({written[:MAX_TEXT_CHARS]})"))
    return [line for _, line in sorted(found)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=7, help="how many days to list, from today")
    parser.add_argument("files", nargs="+", type=Path)
    arguments = parser.parse_args()
    given = json.load(sys.stdin.buffer)
    now = datetime.fromisoformat(given["now"])
    local = ZoneInfo(given["timeZone"]) if given.get("timeZone") else now.tzinfo or timezone.utc
    since = datetime.combine(now.astimezone(local).date(), time(), local)
    everything = [event for path in arguments.files for event in events(path)]
    lines = agenda(everything, since, since + DAY * arguments.days, local)
    if len(lines) > MAX_LINES:
        lines[MAX_LINES:] = [f"And {len(lines) - MAX_LINES} more."]
    saved = {path.name: datetime.fromtimestamp(path.stat().st_mtime, local).date() for path in arguments.files}
    provenance = {"source": "iCalendar files", "saved": saved, "from": since.date(), "days": arguments.days}
    text = "\n".join(lines) or "No events."
    print(json.dumps({"provenance": provenance | {"timeZone": local}, "text": text}, default=str))


if __name__ == "__main__":
    main()
