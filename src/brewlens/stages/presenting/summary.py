"""A run summed up, for the terminal and as HTML. It opens with its findings in plain words."""

import base64
import io
import platform
from collections import defaultdict
from collections.abc import Collection, Sequence
from importlib.metadata import version
from itertools import product
from typing import NotRequired

from brewlens.core.settings import FindingsSettings, Run, StatisticsSettings
from brewlens.report.summary import OPTIONAL_TABLES, page
from brewlens.report.summary.cases import Case, cases_of, not_degenerate
from brewlens.report.summary.evidence import verdicts_by_table
from brewlens.report.summary.headline import Line, headline
from brewlens.report.summary.text import summary_text
from brewlens.report.viewer.assets import viewer_script
from brewlens.storage import layout
from brewlens.storage.results import Results

#: No stored file records the packages that draw.
_DRAWING = ("itables", "matplotlib", "plotly", "seaborn")


class SummarySettings(Run):
    anchor: str
    statistics: StatisticsSettings
    findings: FindingsSettings


class _FilesSettings(SummarySettings):
    """What the summary's own page adds. Only the workflow has the optional keys."""

    seeds: dict[str, int]
    snakemake: NotRequired[str]
    #: The paths of the results, by the report's section and by the paper's item.
    delivered: NotRequired[dict[str, list[str]]]
    paper_items: NotRequired[dict[str, list[str]]]


def summary(
    results: Results, settings: _FilesSettings, left_out: Collection[str] = ()
) -> dict[str, str]:
    """The text of each of the summary's files, by its path in `layout`.

    The page has none of the links in `left_out`.
    """
    folder = page.Folder(
        settings["seeds"], _versions(results, settings), settings.get("delivered", {}), left_out
    )
    cases = _summed_up(results)[0]
    titles = list(dict.fromkeys(case.title for case in cases))
    return {
        layout.SUMMARY_TEXT: terminal_summary(results, settings["anchor"]),
        layout.SUMMARY_PAGE: page.summary_page(summary_fragment(results, settings, folder)),
        layout.VIEWER: viewer_script(verdicts_by_table(cases), settings.get("paper_items"), titles),
    }


def terminal_summary(results: Results, anchor: str | None = None) -> str:
    """The summary as text. Of many models only one gets paragraphs: `anchor`, or else the first."""
    cases, lines = _summed_up(results)
    return summary_text(cases, lines, anchor or cases[0].model)


def summary_fragment(
    results: Results, settings: SummarySettings, folder: page.Folder | None = None
) -> str:
    """HTML that is safe to embed in another page, such as a notebook."""
    cases, lines = _summed_up(results)
    records = results.provenance(layout.STATISTICS)["models"]
    picture = _picture(results, [case for case in cases if case.model == settings["anchor"]])
    optional = {
        name: results.table(name).to_dicts()
        for name in OPTIONAL_TABLES
        if results.has(layout.TABLE, name=name)
    }
    return page.summary_fragment(cases, lines, records, settings, picture, folder, optional)


def _summed_up(results: Results) -> tuple[list[Case], list[Line]]:
    findings = results.table("findings")
    titles = {task: results.task(task).title for task in findings["task"].unique()}
    records = results.provenance(layout.STATISTICS)["models"]
    cases = cases_of(findings, results.table("lens_onsets"), titles, records)
    return cases, headline(results.read(layout.STATISTICS), titles)


def _picture(results: Results, cases: Sequence[Case]) -> str:
    """One model's accuracy by layer, with only the tasks and controls that findings rest on."""
    from brewlens.figures import lens_accuracy, theme  # Only figures need seaborn.

    accuracy, *nulls = (
        results.table(name).filter(model=cases[0].model) for name in lens_accuracy.TABLES
    )
    titles, image = {case.task: case.title for case in not_degenerate(cases) or cases}, io.BytesIO()
    with theme.contained():
        drawn = lens_accuracy.accuracy_figure(accuracy.drop("shuffled", "chance"), titles, *nulls)
        drawn.savefig(image, format="png", dpi=120)
    return base64.b64encode(image.getvalue()).decode("ascii")


def _versions(results: Results, settings: _FilesSettings) -> dict[str, list[str]]:
    """Each package's versions. Steps that ran at other times or places can differ."""
    paths = (layout.OUTPUT, layout.PROBE, layout.BASELINES, layout.STATISTICS)
    places = {
        path.format(model=model, task=task)
        for path, model, task in product(paths, settings["models"], settings["tasks"])
    }
    here = {name: version(name) for name in _DRAWING} | {"python": platform.python_version()}
    if "snakemake" in settings:
        here["snakemake"] = settings["snakemake"]
    recorded = (results.provenance(place)["packages"] for place in places if results.has(place))
    found = defaultdict(set)
    for packages in (*recorded, here):
        for package, installed in packages.items():
            found[package].add(installed)
    return {package: sorted(found[package]) for package in sorted(found)}
