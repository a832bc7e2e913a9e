"""Prints each family's type and samples as JSON, as Prometheus's own client reads the text."""

import json
import sys

from prometheus_client.parser import text_string_to_metric_families

families = text_string_to_metric_families(json.load(sys.stdin))
samples = [
    {"name": sample.name, "type": family.type, "value": sample.value, **sample.labels}
    for family in families
    for sample in family.samples
]
json.dump(samples, sys.stdout)
