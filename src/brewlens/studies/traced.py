"""What `brewlens.trace` gives."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from brewlens.core.arrays import Floats, Ints
from brewlens.core.notebook import view
from brewlens.lenses.catalogue import LENS_NAMES
from brewlens.outcomes.taxonomy import Criteria

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Trace:
    """One prompt through every lens: [L, answers] probabilities, with any residual class last.

    The dicts have a key for each lens. What they hold of CSD is raw: no baseline is subtracted.
    """

    model: dict[str, Any]
    #: The prompt and the CSD target as the model read them, in any chat template.
    prompt: str
    question: str
    answers: tuple[str, ...]
    #: The true answer, if it was given.
    answer: str | None
    #: What the model writes next: an answer, or other text.
    output: str
    csd: Floats
    logit_lens: Floats
    #: [L]: the share of CSD's raw distribution that lies outside the answer set.
    non_answer_mass: Floats
    #: The probe, its fold, the criteria and the scores need a run's probes.
    probe: Floats | None = None
    fold: int | None = None
    criteria: Criteria | None = None
    scores: dict[str, float] = field(default_factory=dict)
    #: The onsets and the outcome need the answer too. An onset that is never reached stays None.
    fpcl: int | None = None
    fjc: int | None = None
    delta_brew: int | None = None
    outcome: str | None = None
    tuned_lens: Floats | None = None
    #: Whether the answer competes with the whole vocabulary, whose best is the residual class.
    open: bool = False
    #: The index and the text of the token that was read.
    position: int = -1
    token: str = ""
    #: [L][5]: the best tokens of the whole vocabulary. CSD has none if its target is the prompt.
    top_tokens: dict[str, list[list[str]]] = field(default_factory=dict)
    top_log_probs: dict[str, Floats] = field(default_factory=dict)
    #: [L], with an answer: the rank of its first token, from 1, and the whole's log-probability.
    rank: dict[str, Ints] = field(default_factory=dict)
    log_prob: dict[str, Floats] = field(default_factory=dict)
    #: [L, answers]: probabilities at the first token that tells the answers apart.
    first_probs: dict[str, Floats] = field(default_factory=dict)

    @property
    def lenses(self) -> dict[str, Floats]:
        return {
            name: probs for name in LENS_NAMES if (probs := getattr(self, name, None)) is not None
        }

    def to_json(self) -> str:
        return json.dumps(asdict(self), default=np.ndarray.tolist, allow_nan=False)

    def figure(self, tokens: bool | None = None, *, width: float | None = None) -> "Figure":
        """The trajectory, as in Figure 1, or each layer's top `tokens`, as for open answers.

        `width` is in inches, for print.
        """
        # Imported here because seaborn takes seconds that the terminal view need not wait.
        from brewlens.figures.theme import at_width
        from brewlens.figures.top_tokens import top_tokens_figure
        from brewlens.figures.trajectories import trajectory_figure

        title = Path(self.model.get("id", self.model["architecture"])).name
        if tokens or not self.answers or (tokens is None and self.open and not self.criteria):
            top = self.top_tokens, self.top_log_probs
            return at_width(
                width, top_tokens_figure, title, self.prompt, *top, self.answer, self.rank
            )
        drawn = self.prompt, self.answers, self.lenses, self.output, self.answer
        return at_width(width, trajectory_figure, *drawn, title, self.criteria)

    def _repr_html_(self) -> str:
        truth = "" if self.answer is None else f" The answer is {self.answer!r}."
        return view(self.figure(), f"The model writes {self.output!r}.{truth}")
