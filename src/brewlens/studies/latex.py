"""`brewlens.to_latex`: any table for a paper."""

import math
import re
from numbers import Integral
from typing import Any

import polars as pl
from tabulate import tabulate

from brewlens.core.errors import BrewlensError

#: The columns that an interval named `low`, `ci_low` or `program_ci_low` can belong to.
_ESTIMATES = {
    *("value", "difference", "effect", "faithfulness", "r", "exponent"),
    *("accuracy", "auc", "resolved_auc"),
}
#: What tabulate leaves as it is, and pdfLaTeX then refuses or prints as something else.
_SYMBOLS = str.maketrans(
    {"|": r"\textbar{}", '"': r"\texttt{\char34}", "`": r"\`{}", "−": "$-$", "ŝ": r"\^{s}"}
    | {"α": r"$\alpha$", "μ": r"$\mu$", "ρ": r"$\rho$", "χ": r"$\chi$", "ω": r"$\omega$"}
    | {"Δ": r"$\Delta$", "κ": r"$\kappa$", "ℓ": r"$\ell$", "≤": r"$\leq$", "≥": r"$\geq$"}
)


def to_latex(table: Any, digits: int = 2) -> str:
    r"""A polars or pandas frame as a LaTeX `tabular`, which needs the package booktabs.

    Each interval stands beside its estimate, numbers have `digits` decimals, and text is escaped.
    Choose the rows and columns first: few tables fit a page whole.

    >>> import polars as pl
    >>> table = pl.DataFrame({"task": "a_b", "rate": 0.5, "rate_low": 0.25, "rate_high": 0.75})
    >>> print(to_latex(table).splitlines()[4])
     a\_b    & 0.50 [0.25, 0.75] \\
    """
    if not hasattr(table, "columns"):
        raise BrewlensError(
            f"`table` is {table!r:.40}. Give a frame, such as `study.table('onsets')`."
        )
    if isinstance(digits, bool) or not isinstance(digits, Integral) or not 0 <= int(digits) <= 15:
        raise BrewlensError(f"`digits` is {digits!r:.40}. Give a whole number from 0 to 15.")
    frame = pl.DataFrame(table)
    cells = {own.name: [_text(value, digits) for value in own.to_list()] for own in frame}
    for low, high, estimate in _intervals(frame.columns):
        spans = [f"[{a}, {b}]" * bool(a or b) for a, b in zip(cells[low], cells[high], strict=True)]
        del cells[high]
        if estimate:
            del cells[low]
            cells[estimate] = [
                f"{a} {b}".strip() for a, b in zip(cells[estimate], spans, strict=True)
            ]
        else:
            cells[low] = spans
    names = [
        re.sub("low$", "interval", name) if name.removesuffix("low") + "high" in frame else name
        for name in cells
    ]
    sides = ["right" if frame.schema[name].is_numeric() else "left" for name in cells]
    written = tabulate(
        list(zip(*cells.values(), strict=True)),
        [_text(name, digits) for name in names],
        "latex_booktabs",
        disable_numparse=True,
        colalign=sides if frame.height else None,
    )
    # After the end of a row, LaTeX would take a bracket or a star for an option.
    return re.sub(r"^( +)([\[*])", r"\1{}\2", written.translate(_SYMBOLS), flags=re.MULTILINE)


def _intervals(columns: list[str]) -> list[tuple[str, str, str | None]]:
    """Each interval's two columns, and its estimate's if that is there and has no interval yet."""
    found: list[tuple[str, str, str | None]] = []
    for place, low in enumerate(columns):
        high, prefix = low.removesuffix("low") + "high", low.removesuffix("low").removesuffix("_")
        if low.split("_")[-1] != "low" or high not in columns:
            continue
        if prefix in ("", "ci", "program_ci"):
            owners = [name for name in columns[:place] if name in _ESTIMATES][-1:]
        else:
            owners = [prefix + end for end in ("", "_mean", "_accuracy", "_difference")]
        taken = {estimate for _, _, estimate in found}
        found.append(
            (low, high, next((n for n in owners if n in columns and n not in taken), None))
        )
    return found


def _text(value: Any, digits: int) -> str:
    """A cell as one line. A tiny number keeps its first digit, as a p-value must."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float):
        small = digits and 0 < abs(value) < 0.5 * 10**-digits
        return (f"{value:.1g}" if small else f"{value:z.{digits}f}").replace("-", "−")
    if isinstance(value, int):
        return str(value).replace("-", "−")
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))
