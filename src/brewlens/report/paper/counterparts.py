"""This run's tables in the names and units of resources/published_values.csv."""

from typing import Any

import polars as pl

from brewlens.core.task import POOLED

SCHEMA = {
    **dict.fromkeys(["model", "task", "dimension", "level", "metric"], pl.String),
    "n": pl.Int64,
    **dict.fromkeys(["value", "ci_low", "ci_high", "control"], pl.Float64),
    "control_kind": pl.String,
}
col = pl.col


def _rows(frame: pl.DataFrame, metric: str | pl.Expr, **columns: Any) -> pl.DataFrame:
    """SCHEMA's columns: `frame`'s own keys, those given, and blanks for the rest."""
    own = {key: col(key) for key in ("model", "task", "dimension", "level") if key in frame}
    named = own | columns | {"metric": pl.lit(metric) if isinstance(metric, str) else metric}
    found = frame.with_columns(**{name: named.get(name) for name in SCHEMA})
    return found.select(col(name).cast(kind) for name, kind in SCHEMA.items())


def _estimate(
    value: str, low: str, high: str, control: str, kind: str, scale: float = 1
) -> dict[str, pl.Expr]:
    named = {"value": value, "ci_low": low, "ci_high": high, "control": control}
    scaled = {name: col(source) * scale for name, source in named.items()}
    return scaled | {"n": col("n"), "control_kind": pl.lit(kind)}


_PERMUTED = _estimate("value", "ci_low", "ci_high", "null_mean", "permutation null")
_RATE = _estimate("rate", "rate_low", "rate_high", "random_donor_rate", "random donor", 100)


def from_statistics(statistics: pl.DataFrame) -> pl.DataFrame:
    """Tables 6, 8-14, 34-51, 53 and 57, and the counts of Table 29."""
    parts = [_rows(statistics, col("metric"), **_PERMUTED)]
    for name, source, column in (
        ("n", "no_brewing_pct", "n"),
        ("no_brewing_count", "no_brewing_pct", "count"),
        ("fjc_null_count", "fjc_null_accuracy_pct", "n"),
        ("fjc_null_correct_count", "fjc_null_accuracy_pct", "count"),
        ("delta_brew_norm_ci_low", "delta_brew_norm", "ci_low"),
        ("delta_brew_norm_ci_high", "delta_brew_norm", "ci_high"),
    ):
        parts.append(_rows(statistics.filter(metric=source), name, value=column))
    whole = statistics.filter(col("dimension").is_null())
    everyone = whole.filter(metric="no_brewing_pct").select("model", "task", total="n")
    resolved = whole.filter(metric="resolved_pct").join(everyone, on=["model", "task"])
    share = 100 * col("count") / col("total")
    return pl.concat(
        [*parts, _rows(resolved, "resolved_pct_incl_no_brewing", value=share, n="total")]
    )


def from_model_comparison(comparison: pl.DataFrame) -> pl.DataFrame:
    """The depths and the means over tasks of Tables 11 and 13."""
    means = comparison.filter(col("metric").str.ends_with("_task_mean"))
    depths = means.unique("model", maintain_order=True)
    return pl.concat(
        [_rows(means, col("metric"), **_PERMUTED), _rows(depths, "n_layers", value="n_layers")]
    )


def from_skipping_rescue(rescue: pl.DataFrame) -> pl.DataFrame:
    """Table 19: a blend of 0.3, decoded over the answers."""
    blends = rescue.filter(mode="blend", alpha=0.3, decoding="answers").drop_nulls("offset")
    blends = blends.with_columns(dimension=pl.lit("offset"), level=col("offset"))
    lost = blends.filter(outcome="overprocessed")
    return pl.concat(
        [
            _rows(lost, "op_rescued_count", value="n_correct"),
            _rows(lost, "op_n", value="n"),
            _rows(lost, "op_rescue_pct", **_RATE),
            _rows(blends.filter(outcome="resolved"), "resolved_control_pct", **_RATE),
        ]
    )


def from_reinjection_rescue(rescue: pl.DataFrame) -> pl.DataFrame:
    """Table 21: into layer L-4, decoded over the answers."""
    mode = pl.when(mode="blend").then(pl.format("alpha_blend_{}", "alpha")).otherwise("mode")
    late = rescue.filter(offset=-4, decoding="answers")
    late = late.with_columns(dimension=pl.lit("injection_mode"), level=mode)
    return pl.concat(
        [
            _rows(late.filter(outcome="unresolved"), "ur_rescue_pct", **_RATE),
            _rows(late.filter(outcome="resolved"), "resolved_control_pct", **_RATE),
        ]
    )


def from_patching_flips(flips: pl.DataFrame) -> pl.DataFrame:
    """Table 22 at FJC, decoded over the whole vocabulary."""
    at_fjc = flips.filter(outcome="all", offset=0, decoding="vocabulary")
    return _rows(at_fjc, "flip_at_fjc_pct", **_RATE)


def from_patching_jump(jump: pl.DataFrame) -> pl.DataFrame:
    """The rest of Table 22: means over offsets, whose samples differ, so without intervals."""
    flips = jump.filter(decoding="vocabulary")
    return pl.concat(
        _rows(flips, name, n="n", value=100 * col(source))
        for name, source in (
            ("flip_pre_fjc_pct", "pre_fjc"),
            ("flip_post_fjc_pct", "post_fjc"),
            ("flip_jump_pp", "jump"),
        )
    )


def from_detection_auc(auc: pl.DataFrame) -> pl.DataFrame:
    """Table 29, whose AUC is a mean over model × task, and Table 31, whose AUC is pooled."""
    auc = auc.with_columns(n=col("n_positive") + col("n_negative"))
    rho = auc.filter(score="rho")
    pooled = _estimate("auc", "low", "high", "null_answers", "permutation null")
    always = {"control": "always_f1", "control_kind": pl.lit("always saying yes")}
    return pl.concat(
        [
            _rows(rho, "rho_auc", n="n", value="mean_auc"),
            _rows(rho, "best_f1", n="n", value="best_f1", **always),
            _rows(auc, "auc", dimension=pl.lit("discriminant"), level="score", **pooled),
        ]
    )


def from_detection_lenses(lenses: pl.DataFrame) -> pl.DataFrame:
    """Table 33."""
    keyed = lenses.with_columns(dimension=pl.lit("lens_set"), level="lens_set").join(
        lenses.filter(lens_set="shuffled"), on=["model", "task"], how="left", suffix="_shuffled"
    )

    def scored(name: str, source: str, **interval: str) -> pl.DataFrame:
        control = {"control": f"{source}_shuffled", "control_kind": pl.lit("shuffled outcomes")}
        return _rows(keyed, name, n="n", value=source, **interval, **control)

    return pl.concat(
        [
            _rows(keyed, "n_features", value="n_features"),
            scored("resolved_auc", "resolved_auc", ci_low="low", ci_high="high"),
            _rows(keyed, "resolved_auc_delta_vs_dual", n="n", value="resolved_auc_delta_vs_dual"),
            scored("four_class_balanced_accuracy", "balanced_accuracy"),
            scored("four_class_macro_f1", "macro_f1"),
        ]
    )


def from_cruxeval_accuracy(accuracy: pl.DataFrame) -> pl.DataFrame:
    """Table 59."""
    scores = {"value": "accuracy", "ci_low": "ci_low", "ci_high": "ci_high"}
    percent = {name: 100 * col(source) for name, source in scores.items()}
    return _rows(accuracy, "cruxeval_o_accuracy_pct", task=pl.lit(POOLED), n="n", **percent)


#: By the name of the file that each reads.
COUNTERPARTS = {
    "statistics": from_statistics,
    "model_comparison": from_model_comparison,
    "skipping_rescue": from_skipping_rescue,
    "reinjection_rescue": from_reinjection_rescue,
    "patching_flips": from_patching_flips,
    "patching_jump": from_patching_jump,
    "detection_auc": from_detection_auc,
    "detection_lenses": from_detection_lenses,
    "cruxeval_accuracy": from_cruxeval_accuracy,
}
