"""A user's plain text, in short passages."""

import re
from collections.abc import Iterable
from pathlib import Path
from random import Random

from brewlens.core.errors import BrewlensError
from brewlens.core.files import read_text
from brewlens.data.files.finding import MAX_BYTES

#: A file, the text itself, or several documents.
Text = Path | str | Iterable[str]

# Up to 512 characters, ending with a word where the text has any.
_PASSAGE = re.compile(r".{1,512}\Z|.{255,511}\S(?=\s)|.{512}", re.DOTALL)


def passages(text: Text, seed: int) -> list[str]:
    """The text's passages, shuffled. None repeats, so none that is held out was trained on."""
    if isinstance(text, Path):
        text = text.expanduser()
        if text.is_file() and text.stat().st_size > MAX_BYTES:
            raise BrewlensError(f"{text} is over {MAX_BYTES / 1e6:,.0f} MB. Take a part of it.")
        text = read_text(text)
    documents = [text] if isinstance(text, str) else list(text)
    for number, document in enumerate(documents, start=1):
        if not isinstance(document, str):
            raise BrewlensError(f"Document {number} is {document!r:.40}. Give each as text.")
    cut = (passage for document in documents for passage in _PASSAGE.findall(document))
    distinct = list(dict.fromkeys(passage for passage in cut if passage.strip()))
    if len(distinct) < 2:
        raise BrewlensError(
            "The text for the tuned lens is too short to hold a passage out. Give some thousands "
            "of words. In Python, name a file with a `pathlib.Path`."
        )
    Random(seed).shuffle(distinct)
    return distinct
