"""Answers the malformed lines that the SDK passes over, for which a client would wait in vain."""

import json
from collections.abc import Iterator
from typing import Any

from mcp.types import INVALID_REQUEST, PARSE_ERROR, ErrorData, JSONRPCError
from pydantic import ValidationError


def replies_to(refusal: ValidationError) -> Iterator[JSONRPCError]:
    """The SDK itself answers an object that has both an id and a method."""
    first = refusal.errors()[0]
    if first["type"] == "json_invalid":
        if first["input"].strip() and _is_no_json(first["input"]):
            yield _error(None, PARSE_ERROR, "Parse error")
    elif first["type"] == "model_type" and isinstance(batch := first["input"], list) and batch:
        for each in filter(_awaits_answer, batch):
            yield _error(each, INVALID_REQUEST, "Invalid request: batches are not supported")
    elif first["type"] == "model_type":
        yield _error(None, INVALID_REQUEST, "Invalid request: expected an object")
    else:
        lacking = (each["input"] for each in refusal.errors() if each["type"] == "missing" and "method" in each["loc"])
        if _awaits_answer(message := next(lacking, None)):
            yield _error(message, INVALID_REQUEST, "Invalid request: method is missing")


def _is_no_json(line: str) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError) as error:
        return isinstance(error, json.JSONDecodeError)
    return False


def _awaits_answer(message: Any) -> bool:
    return isinstance(message, dict) and "id" in message and not message.keys() & {"result", "error"}


def _error(request: dict[str, Any] | None, code: int, message: str) -> JSONRPCError:
    own = request["id"] if request and type(request["id"]) in (int, str) else None
    return JSONRPCError(jsonrpc="2.0", id=own, error=ErrorData(code=code, message=message))
