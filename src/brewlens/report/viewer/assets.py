"""What pages carry inside them."""

import base64
import gzip
import json
from pathlib import Path
from typing import Any


def packed(content: Any) -> str:
    """As gzipped JSON in base64, which no text can break out of."""
    text = json.dumps(content, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode("ascii")


def scripts(folder: Path, *names: str) -> str:
    """These files as one script, after the helpers that they share."""
    paths = [Path(__file__).with_name("common.js"), *(folder / name for name in names)]
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)
