"""A run summed up, for the terminal and as HTML. Its findings come first."""

import base64
import io
import platform
from importlib.metadata import version
from itertools import product

from brewlens.report.summary import page
from brewlens.report.summary.headline import headline
from brewlens.report.summary.provenance import seeds, versions
from brewlens.report.summary.text import summary_text
from brewlens.report.viewer.script import viewer_script
from brewlens.stages.types import Settings
from brewlens.storage import layout
from brewlens.storage.results import Results

#: No stored file records the packages that draw.
_DRAWING = ("itables", "matplotlib", "plotly", "seaborn")


def summary(results: Results, settings: Settings) -> dict[str, str]:
    """Text by its path in `layout`."""
    around = page.Around(
        _figure(results, settings),
        settings["anchor"],
        settings.get("seeds") or dict(seeds(settings)),
        _versions(results, settings),
    )
    return {
        layout.SUMMARY_TEXT: terminal_summary(results),
        layout.SUMMARY_PAGE: page.summary_page(summary_fragment(results, settings, around)),
        layout.VIEWER: viewer_script(),
    }


def terminal_summary(results: Results) -> str:
    return summary_text(results.table("findings"), headline(results.read(layout.STATISTICS)))


def summary_fragment(
    results: Results, settings: Settings, around: page.Around | None = None
) -> str:
    """HTML that is safe to embed in another page, such as a notebook."""
    lines = headline(results.read(layout.STATISTICS))
    records = results.provenance(layout.STATISTICS)["models"]
    return page.summary_fragment(results.table("findings"), lines, records, settings, around)


def _figure(results: Results, settings: Settings) -> str:
    from brewlens.figures import lens_accuracy, theme  # Only figures need seaborn.

    accuracy, image = results.table("lens_accuracy").filter(model=settings["anchor"]), io.BytesIO()
    titles = {task: results.task(task).title for task in settings["tasks"]}
    with theme.contained():
        lens_accuracy.accuracy_figure(accuracy, titles).savefig(image, format="png", dpi=120)
    return base64.b64encode(image.getvalue()).decode("ascii")


def _versions(results: Results, settings: Settings) -> dict[str, list[str]]:
    paths = (layout.OUTPUT, layout.PROBE, layout.BASELINES, layout.STATISTICS)
    places = {
        path.format(model=model, task=task)
        for path, model, task in product(paths, settings["models"], settings["tasks"])
    }
    here = {name: version(name) for name in _DRAWING} | {"python": platform.python_version()}
    if "snakemake" in settings:
        here["snakemake"] = settings["snakemake"]
    recorded = (results.provenance(place) for place in places if results.has(place))
    return versions([*recorded, {"packages": here}])
