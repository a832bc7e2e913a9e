"""Prints a property list as JSON, as Python's own parser reads it."""

import json
import plistlib
import sys

json.dump(plistlib.loads(json.load(sys.stdin).encode()), sys.stdout)
