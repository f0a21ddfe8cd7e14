"""A study as the user holds it: tables, figures and pages. Imports no torch."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from brewlens.core.errors import BrewlensError
from brewlens.core.settings import Config, Settings, sliced
from brewlens.stages.catalogue import table_names
from brewlens.stages.outcomes import with_causes
from brewlens.stages.presenting.summary import summary_fragment, terminal_summary
from brewlens.stages.reasoning_table import every_reasoning
from brewlens.stages.settings import resolved
from brewlens.studies.results import StudyResults

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from brewlens.engine.model import Model

MAIN_FIGURE = "lens_accuracy"
_INTERVENE = "It comes from the interventions: call `intervene()` first."


@dataclass(frozen=True)
class Page:
    """A whole HTML page, which a notebook shows in a frame."""

    html: str

    def __repr__(self) -> str:
        return "A page, for a notebook to show. Its text is in `.html`."

    def _repr_html_(self) -> str:
        size = "width: 100%; height: 720px; border: 0"
        sandbox = "allow-scripts allow-downloads"
        return f'<iframe sandbox="{sandbox}" style="{size}" srcdoc="{escape(self.html)}"></iframe>'


class Study:
    """What `brewlens.study` and `brewlens.open_study` give. A notebook shows its summary."""

    def __init__(
        self, results: StudyResults, config: Config, loaded: Mapping[str, "Model"]
    ) -> None:
        self._results, self._config, self._loaded = results, config, dict(loaded)

    @property
    def models(self) -> list[str]:
        """The names in the tables' `model` column."""
        return list(self._results.settings["models"])

    @property
    def tasks(self) -> list[str]:
        """The names in the tables' `task` column."""
        return list(self._results.settings["tasks"])

    @property
    def outcomes(self) -> pl.DataFrame:
        """A row per model and scored example: its output, onsets and outcome."""
        return with_causes(self._results, self._results.settings)

    @property
    def findings(self) -> pl.DataFrame:
        """A verdict and a sentence on each claim, for each model and task."""
        return self.table("findings")

    @property
    def reasoning(self) -> pl.DataFrame:
        """A row per model and example: what it wrote first, and whether that was `cut_off`."""
        if not self._results.settings["reasoning"]:
            raise BrewlensError("No model of this study wrote first. Set `reasoning` for that.")
        return every_reasoning(self._results, self._results.settings)

    @property
    def tables(self) -> list[str]:
        """The names that `table` takes."""
        return self._results.table_names()

    @property
    def figures(self) -> list[str]:
        """The names that `figure` takes."""
        from brewlens.stages.presenting.figures import FIGURES  # Only figures need seaborn.

        return sorted(name for name in FIGURES if FIGURES[name].in_run(self._results.settings))

    def table(self, name: str) -> pl.DataFrame:
        """A table by its name in `tables`. It is computed when first asked for."""
        if name not in self.tables:
            raise _unknown("table", name, self.tables, name in table_names(self._intervened()))
        return self._results.table(name)

    def figure(
        self, name: str = MAIN_FIGURE, model: str | None = None, *, width: float | None = None
    ) -> "Figure":
        """A figure by its name in `figures`. One of a single model shows `model` or the anchor.

        With a `width` in inches, such as 3.3 or 6.75, it is laid out to be printed at that size.
        """
        from brewlens.figures.theme import at_width
        from brewlens.stages.presenting.figures import FIGURES, figure, figure_settings

        settings = self._results.settings
        if name not in self.figures:
            causal = name in FIGURES and FIGURES[name].in_run(self._intervened())
            raise _unknown("figure", name, self.figures, causal)
        models = FIGURES[name].models
        shown = models(settings) if models else settings["models"]
        if model is None:
            model = settings["anchor"] if settings["anchor"] in shown else shown[0]
        if model not in shown:
            raise BrewlensError(f"The figure {name} is of {', '.join(shown)}, not of '{model}'.")
        return at_width(width, figure, self._results, figure_settings(settings), name, model)

    def explorer(self) -> Page:
        """Browse single examples, inline in a notebook."""
        from brewlens.stages.presenting.explorer import PageSettings, explorer

        return Page(explorer(self._results, sliced(self._results.settings, PageSettings)))

    def intervene(
        self,
        model: Any = None,
        *,
        causal: Mapping[str, Any] | None = None,
        counterfactuals: Mapping[str, Any] | None = None,
    ) -> "Study":
        """Run the causal and counterfactual experiments, which adds their tables and figures.

        An opened study needs its `model` again, or a dict of names to models. `causal` and
        `counterfactuals` change keys in those sections of the config, as in
        `causal={"max_samples": 100}`. Of the two, one that has run with the same settings is then
        kept, as the lenses always are.
        """
        from brewlens.studies import interventions  # It needs torch.

        results = self._results
        given = {"causal": causal, "counterfactuals": counterfactuals}
        changes = {name: section for name, section in given.items() if section is not None}
        config = interventions.changed_config(self._config, changes, results.records)
        if model is not None:
            self._loaded |= interventions.named_models(model, results.records)
        interventions.run(results, self._loaded, resolved(config), only_changed=bool(changes))
        self._config = config
        return self

    def save(self, folder: str | Path, overwrite: bool = False) -> Path:
        """Write a results folder, with every table and figure, that `open_study` opens.

        A figure with nothing to show is left out. `overwrite` replaces an earlier study there,
        whole. Any other file in the folder stays.
        """
        from brewlens.studies.saving import save

        return save(self._results, self._config, Path(folder).expanduser(), overwrite)

    def _intervened(self) -> Settings:
        """The settings that the study would have after `intervene()`."""
        return self._results.with_experiments(resolved(self._config))

    def __repr__(self) -> str:
        return terminal_summary(self._results)

    def _repr_html_(self) -> str:
        return summary_fragment(self._results, self._results.settings)


def _unknown(kind: str, name: str, known: Sequence[str], causal: bool) -> BrewlensError:
    close = difflib.get_close_matches(name, known, n=1)
    hint = _INTERVENE if causal else f"Did you mean '{close[0]}'?" if close else ""
    return BrewlensError(f"This study has no {kind} '{name}'. {hint} `.{kind}s` lists them all.")
