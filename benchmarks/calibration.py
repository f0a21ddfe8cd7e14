"""How often a false claim is supported, a true one found, and an interval right.

python -m benchmarks.calibration [no_signal one_false planted] [--studies N]
"""

import argparse
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import binomtest

from benchmarks.simulated_studies import LOST_AT, Plan, Study
from brewlens.analysis.findings.table import findings_tables
from brewlens.outcomes.taxonomy import Criteria

THRESHOLDS = {"smallest_effect": 5, "smallest_gap": 1}
#: Every claim holds, clearly.
STRONG = Plan(output=0.45, text=0.2, probe=0.85, csd=0.75, lost=0.3, patching=(0.5, 0.1))
#: Plans, and a pattern for the claims that are false in each.
NO_SIGNAL = {
    "nothing": (Plan(patching=(0, 0), pairs="random"), "."),
    # A model at chance supports nothing by rule, so this is the test of the intervals.
    "only the output": (Plan(output=0.5, patching=(0.2, 0.2), base=0.5), "^[^s]"),
}
ONE_FALSE = {
    "as accurate as the best guess": (replace(STRONG, output=None), "solves"),
    "the text tells as much": (replace(STRONG, text=0.6, probe=0.6), "probe_beats_text"),
    "CSD guesses": (replace(STRONG, csd=0, lost=0), "decodable|brewing|overprocessing"),
    "equal onsets": (replace(STRONG, probe_onset=10), "brewing"),
    "equal onsets, slow rise, weak CSD": (
        Plan(n=1200, output=0.3, probe=0.9, csd=0.3, probe_onset=6, csd_onset=6, rise=6),
        "brewing",
    ),
    "never lost": (replace(STRONG, output=0.75, lost=0), "overprocessing"),
    "a false answer gains as much": (replace(STRONG, patching=(0.4, 0.4)), "patching"),
    # Fewer than five answers have too few orders to tell a lucky network from one that follows.
    "a random network": (replace(STRONG, answers=(10,), pairs="random"), "handover"),
    "a model that copies digits": (replace(STRONG, answers=(10,), pairs="copies"), "handover"),
    "the base is alike": (replace(STRONG, base=STRONG.output), "_vs_base"),
}
_MODERATE = Plan(output=0.25, text=0.1, probe=0.5, csd=0.45, lost=0.2, patching=(0.3, 0.1))
PLANTED = {
    f"{size}, n = {n:,}": replace(plan, n=n, answers=(10,), pairs="follows", base=0)
    for size, plan in (("strong", STRONG), ("moderate", _MODERATE))
    for n in (300, 1200)
}
_TRUE = [
    *("solves", "probe_beats_text", "decodable", "brewing", "overprocessing"),
    *("patching", "handover", "accuracy_vs_base"),
]


def judged(name: str, plan: Plan, count: int) -> Iterator[tuple[Study, dict[str, pl.DataFrame]]]:
    for index in range(count):
        study = Study(plan, [zlib.crc32(name.encode()), index])
        programs = study.evidence[0].traced.samples["program"]
        yield study, findings_tables([(programs, study.evidence)], Criteria(), THRESHOLDS, index)


def false_support(name: str, plan: Plan, false: str, count: int) -> dict[str, Any]:
    """In how many studies any false claim is supported, and how many are degenerate."""
    wrong = degenerate = 0
    for _, tables in judged(name, plan, count):
        found = tables["findings"]
        wrong += found.filter(verdict="supported")["claim"].str.contains(false).any()
        degenerate += found["degenerate"][0] is not None
    high = binomtest(wrong, count).proportion_ci().high
    return {"case": name, "studies": count, "degenerate": degenerate, "wrong": wrong, "high": high}


def power_and_coverage(name: str, plan: Plan, count: int) -> dict[str, Any]:
    rows = []
    for study, tables in judged(name, plan, count):
        claims = tables["findings"].filter(model="model").rows_by_key("claim", named=True)
        row = {c: claims[c][0]["verdict"] == "supported" for c in _TRUE}
        covered = dict(_covered(study, claims, tables["lens_onsets"].filter(model="model")))
        rows.append(row | covered | {"covers all": all(covered.values())})
    return {"case": name, "studies": count} | pl.DataFrame(rows).mean().row(0, named=True)


def _covered(
    study: Study, claims: dict[Any, Any], onsets: pl.DataFrame
) -> Iterator[tuple[str, bool]]:
    """Does each interval hold its planted value? One that was not given is left out."""
    plan, overall = study.plan, study.overall
    assert plan.output is not None
    assert plan.patching is not None
    samples = study.evidence[0].traced.samples
    kept = samples.select(pl.len().over("config", "answer") / pl.len().over("config")).mean().item()
    sizes = {
        "solves": 100 * (plan.output + (1 - plan.output) * (overall**2).sum() - overall.max()),
        "decodable": 100 * plan.csd * (1 - kept),
        "brewing": plan.csd_onset - plan.probe_onset,
        "patching": 100 * (plan.patching[0] - plan.patching[1]),
    }
    for claim, true in sizes.items():
        if (row := claims[claim][0])["effect"] is not None:
            yield f"covers {claim}", bool(row["effect_low"] <= true <= row["effect_high"])
    for lens in onsets.filter(pl.col("lens") != "logit_lens").drop_nulls("onset").to_dicts():
        true = getattr(plan, f"{lens['lens']}_onset")
        yield f"covers {lens['lens']} onset", lens["onset_low"] <= true <= lens["onset_high"]
    assert plan.csd_onset < LOST_AT
    low, high = onsets.filter(lens="csd").select("loss_low", "loss_high").row(0)
    loss = plan.lost * (1 - np.mean(np.sum(study.by_config**2, axis=1)))
    yield "covers loss", bool(low <= loss <= high)


def main() -> None:
    parts = {"no_signal": 1000, "one_false": 200, "planted": 100}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--studies", type=int, help="for each case")
    given = parser.parse_args()
    for part in given.parts or parts:
        count = given.studies or parts[part]
        if part == "planted":
            rows = [power_and_coverage(name, plan, count) for name, plan in PLANTED.items()]
        else:
            cases = {"no_signal": NO_SIGNAL, "one_false": ONE_FALSE}[part]
            rows = [false_support(name, *case, count) for name, case in cases.items()]
        print(pl.DataFrame(rows).write_csv(float_precision=3), flush=True)


if __name__ == "__main__":
    main()
