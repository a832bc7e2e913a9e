"""Judges Bot API calls with aiogram's models. A line in is a list of calls; a line out, what is wrong with them."""

import json
import sys

from aiogram import methods
from aiogram.enums import ChatAction, MessageEntityType, UpdateType
from aiogram.types import BufferedInputFile
from pydantic import BaseModel


def refuse_unknown_fields(value):
    """aiogram keeps a field that the Bot API does not have, at any depth."""
    if isinstance(value, BaseModel):
        if value.model_extra:
            raise ValueError(f"{type(value).__name__} has no {list(value.model_extra)}")
        value = [getattr(value, name) for name in value.model_fields_set]
    if isinstance(value, list):
        for item in value:
            refuse_unknown_fields(item)


def check(method, params):
    for field in {"photo", "document"} & params.keys():
        params[field] = BufferedInputFile(b"", params[field]["name"])
    call = getattr(methods, method[0].upper() + method[1:]).model_validate(params, strict=True)
    refuse_unknown_fields(call)
    # The models take any string for these.
    for entity in params.get("entities", []):
        MessageEntityType(entity["type"])
    for kind in params.get("allowed_updates", []):
        UpdateType(kind)
    if "action" in params:
        ChatAction(params["action"])


def objections(calls):
    for method, params in calls:
        try:
            check(method, params)
        except (AttributeError, ValueError) as error:
            yield f"{method}: {error}"


for line in sys.stdin:
    print(json.dumps(list(objections(json.loads(line)))), flush=True)
