"""Reads Block Kit blocks and modals, and prints what Slack's own SDK has against them."""

import json
import sys

from slack_sdk.errors import SlackObjectFormationError
from slack_sdk.models.blocks import Block, RichTextElementParts
from slack_sdk.models.views import View

PARTS = {"text": RichTextElementParts.Text, "link": RichTextElementParts.Link}


def rebuilt(part):
    """The SDK leaves the innermost level of rich text unparsed."""
    fields = {name: value for name, value in part.items() if name != "type"}
    if "style" in fields:
        fields["style"] = RichTextElementParts.TextStyle(**fields["style"])
    return PARTS[part["type"]](**fields).to_dict()


def objection(block):
    try:
        parsed = View(**block) if block["type"] == "modal" else Block.parse(block)
        if parsed is None or parsed.to_dict() != block:
            return f"not understood: {block}"
    except SlackObjectFormationError as error:
        return str(error)
    paragraphs = block["elements"] if block["type"] == "rich_text" else []
    parts = (part for paragraph in paragraphs for part in paragraph["elements"])
    return next((f"not understood: {part}" for part in parts if rebuilt(part) != part), None)


json.dump([found for found in map(objection, json.load(sys.stdin)) if found], sys.stdout)
