"""Prompts that are lists of chat messages."""

import json
import logging
from typing import Any

from brewlens.core.chats import MESSAGES, Messages, is_chat
from brewlens.core.errors import BrewlensError
from brewlens.data.cells import cell_text
from brewlens.data.examples import last_line
from brewlens.data.literals import parse_list
from brewlens.data.rows import Row

ROLES = ("system", "user", "assistant")
_FORM = 'Write [{"role": "user", "content": "..."}, ...].'

log = logging.getLogger(__name__)


def parse_messages(text: str, where: str) -> Messages:
    items = parse_list(text)
    if not items:
        raise BrewlensError(f"{where}: {text!r:.60} is not a list of messages. {_FORM}")
    messages = [_message(item, f"{where}, message {i}") for i, item in enumerate(items, start=1)]
    roles = [message["role"] for message in messages]
    if "user" not in roles or roles[-1] == "system":
        raise BrewlensError(
            f"{where}: the roles are {', '.join(roles)}. A chat needs a user's message, and ends "
            "with one or with the start of the assistant's reply."
        )
    return messages


def readable(messages: Messages) -> str:
    """A chat as plain text, for people and for comparing rows. A model gets its own template."""
    if len(messages) == 1:
        return messages[0]["content"]
    return "\n".join(f"{message['role']}: {message['content']}" for message in messages)


def read_chats(rows: list[Row]) -> bool:
    """Give each row that is a chat its `messages`, `prompt` and `question`, and say if any is."""
    chats = [_chat_of(row, "prompt") for row in rows]
    unused = [row for row, chat in zip(rows, chats, strict=True) if not chat]
    if unused := [row for row in unused if is_chat(row.cells.get("messages", ""))]:
        log.warning(
            f"{unused[0].where}: `messages` is unused, since there is a `prompt`. To read the "
            "messages instead, set `columns: {prompt: null}`."
        )
    if not any(chats) and not any(is_chat(row.cells.get("counterfactual", "")) for row in rows):
        return False
    for row, chat in zip(rows, chats, strict=True):
        where, cells, _ = row
        if not chat and is_chat(cells.get("counterfactual", "")):
            raise BrewlensError(
                f"{where}: `counterfactual` is a list of messages and `prompt` is not. Give both "
                "in the same form."
            )
        for text, column in MESSAGES.items():
            own = chat if text == "prompt" else _chat_of(row, text)
            cells.pop(column, None)
            if own:
                cells[text] = cell_text(readable(own), text, where)
                cells[column] = json.dumps(own, ensure_ascii=False)
        if chat:
            asked = [message["content"] for message in chat if message["role"] == "user"]
            cells.setdefault("question", last_line(asked[-1]))
    return True


def _chat_of(row: Row, text: str) -> Messages | None:
    prompt, saved = row.cells.get(text), row.cells.get(MESSAGES[text])
    if prompt is None:
        return parse_messages(saved, row.where) if saved else None
    if is_chat(prompt):
        return parse_messages(prompt, row.where)
    # What `read_examples` returned has both, and can be read again.
    if not saved or not is_chat(saved) or not (items := parse_list(saved)):
        return None
    whole = all(isinstance(m, dict) and set(m) == {"role", "content"} for m in items)
    whole = whole and all(isinstance(message["content"], str) for message in items)
    return parse_messages(saved, row.where) if whole and readable(items) == prompt else None


def _message(item: Any, where: str) -> dict[str, str]:
    if isinstance(item, dict):  # A frame gives every message the keys that any has.
        item = {key: value for key, value in item.items() if value is not None}
    if not isinstance(item, dict) or set(item) != {"role", "content"}:
        raise BrewlensError(
            f"{where}: {item!r:.60} must have a `role` and a `content`, and nothing else. {_FORM}"
        )
    role, content = str(item["role"]).strip().lower(), item["content"]
    if role not in ROLES:
        raise BrewlensError(f"{where}: the role is {role!r:.40}; write one of {', '.join(ROLES)}.")
    if not isinstance(content, str) or not content.strip():
        raise BrewlensError(
            f"{where}: the content is {content!r:.40}. Give it as text, or remove the message."
        )
    return {"role": role, "content": cell_text(content, "content", where)}
