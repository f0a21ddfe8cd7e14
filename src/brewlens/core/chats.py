"""How examples hold chats. This is apart from their reader, whose edits then rerun no model."""

import re

#: A column of text -> the column with its messages as JSON, in the rows where it is a chat.
MESSAGES = {"prompt": "messages", "counterfactual": "counterfactual_messages"}
Messages = list[dict[str, str]]

_SAVED_CHAT = re.compile(r"""\s*\[\s*\{\s*['"](role|content)['"]\s*:.*\]\s*""", re.DOTALL)


def is_chat(text: str) -> bool:
    """Whether a prompt's cell is a list of messages, well formed or not."""
    return bool(_SAVED_CHAT.fullmatch(text))
