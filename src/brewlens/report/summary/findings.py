"""A run's findings for a terminal: the more there are, the less room each gets."""

import textwrap
from collections.abc import Iterator
from typing import Any

import polars as pl

from brewlens.analysis.findings.claims import SUPPORTED, VERDICTS
from brewlens.analysis.findings.degenerate import KINDS

WIDTH = 100
#: With more models than this, the findings are counted, and each model gets one line of shares.
DETAILED_MODELS = 3
_KEY = (
    "Effects are percentage points, and layers for brewing. The 95% intervals resample programs "
    "and hold for all claims at once. The table `findings` has a sentence on each claim."
)


def findings_text(findings: pl.DataFrame) -> str:
    cases = findings.partition_by("model", "task", as_dict=True)
    if findings["model"].n_unique() > DETAILED_MODELS:
        blocks = [_counted(findings)]
    else:
        shown = _sentences if len(cases) == 1 else _table
        blocks = [[_wrapped(f"{m} on {t}"), *shown(rows)] for (m, t), rows in cases.items()]
    blocks = [[f"Findings: {tally(findings)}"], *blocks, [_wrapped(_KEY)]]
    return "\n\n".join("\n".join(block) for block in blocks)


def tally(findings: pl.DataFrame) -> str:
    counts = findings["verdict"].to_list().count
    return ", ".join(f"{counts(verdict):,} {spoken(verdict)}" for verdict in VERDICTS)


def spoken(verdict: str) -> str:
    return verdict.replace("_", " ")


def effect(row: dict[str, Any]) -> str:
    """With its interval."""
    if row["effect"] is None:
        return ""
    form = "z.0f" if row["unit"] == "layers" else "+z.1f"
    return f"{row['effect']:{form}} [{row['effect_low']:{form}}, {row['effect_high']:{form}}]"


def _sentences(rows: pl.DataFrame) -> Iterator[str]:
    for verdict, sentence in rows["verdict", "sentence"].iter_rows():
        yield _wrapped(sentence, f"  {spoken(verdict):<15}")


def _table(rows: pl.DataFrame) -> Iterator[str]:
    if kind := rows["degenerate"][0]:
        yield f"  Degenerate, and supports nothing: {KINDS[kind]}."
        rows = rows.filter(claim="solves")
    for row in rows.iter_rows(named=True):
        start = f"  {spoken(row['verdict']):<15}{row['claim']:<22}"
        if row["effect"] is None:
            yield _wrapped(row["sentence"].partition(": ")[2], start)
        else:
            needs = f"; needs n={row['samples_needed']:,}" if row["samples_needed"] else ""
            yield _wrapped(f"vs {row['control']}{needs}", f"{start}{effect(row):<22} ")


def _counted(findings: pl.DataFrame) -> list[str]:
    lines = ["Over all models and tasks"]
    for (claim,), rows in findings.group_by("claim", maintain_order=True):
        lines.append(f"  {claim:<24}{tally(rows)}")
    lines += ["", "Supported, with the number of tasks"]
    for (model,), rows in findings.group_by("model", maintain_order=True):
        held = rows.filter(verdict=SUPPORTED).group_by("claim", maintain_order=True).len()
        parts = [f"{claim} {count}" for claim, count in held.iter_rows()] or ["nothing"]
        if count := rows.drop_nulls("degenerate")["task"].n_unique():
            parts[-1] += f"; degenerate in {count}"
        lines.append(_wrapped(f"{model}: {', '.join(parts)}", "  "))
    return lines


def _wrapped(text: str, start: str = "") -> str:
    return textwrap.fill(text, WIDTH, initial_indent=start, subsequent_indent=" " * len(start))
