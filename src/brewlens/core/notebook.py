"""How a notebook shows the objects that public calls return."""

import base64
from html import escape
from typing import Any

import numpy as np


def view(*parts: Any) -> str:
    """HTML of texts, frames and figures, in the order given. A figure comes first."""
    # Notebooks would typeset the text between two dollar signs, but for these classes.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(_html, parts))}</div>'


def arrays(title: str, **described: tuple[np.ndarray, str]) -> str:
    """The view of an object that holds arrays: each one's name, shape and meaning."""
    rows = [(name, list(array.shape), text) for name, (array, text) in described.items()]
    import polars as pl  # Only here, so that the engine and the probes import without it.

    return view(title, pl.DataFrame(rows, ["attribute", "shape", "holds"], orient="row"))


def _html(part: Any) -> str:
    if isinstance(part, str):
        return f'<p style="white-space: pre-wrap">{escape(part)}</p>'
    if hasattr(part, "iter_rows"):
        header = "".join(f"<th>{escape(name)}</th>" for name in part.columns)
        rows = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in part.iter_rows())
        return f"<table><thead><tr>{header}</tr></thead><tbody>{rows}</tbody></table>"
    image = base64.b64encode(part._repr_png_()).decode()
    title = escape(part.get_suptitle() or "The result's figure")
    return f'<img alt="{title}" style="max-width: 100%" src="data:image/png;base64,{image}">'


def _cell(value: Any) -> str:
    text = "" if value is None else f"{value:.3g}" if isinstance(value, float) else str(value)
    return f'<td style="text-align: left; white-space: pre-wrap">{escape(text)}</td>'
