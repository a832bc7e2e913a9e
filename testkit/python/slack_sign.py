"""Signs request bodies with Slack's own SDK."""

import json
import sys

from slack_sdk.signature import SignatureVerifier

asked = json.load(sys.stdin)
signer = SignatureVerifier(asked["secret"])
json.dump([signer.generate_signature(timestamp=asked["timestamp"], body=body) for body in asked["bodies"]], sys.stdout)
