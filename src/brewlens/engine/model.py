"""A language model as the lenses and experiments see it: text and NumPy in, NumPy out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from brewlens.core.arrays import Floats, Ints
from brewlens.core.chat_setting import chat_of
from brewlens.core.errors import BrewlensError
from brewlens.core.notebook import arrays, view
from brewlens.core.task import DIGITS
from brewlens.engine.edits import SITES, Arm, Place, Position, Site, require_known
from brewlens.engine.generation.replies import Decoding, Reply, arms_of, replies
from brewlens.engine.generation.requests import Requests
from brewlens.engine.loaded import LoadedModel
from brewlens.engine.passes import selection
from brewlens.engine.passes.batching import progress
from brewlens.engine.passes.components import Components, component_places
from brewlens.engine.passes.plan import Plan, floats, require_nested
from brewlens.engine.passes.readout import Readout
from brewlens.engine.scoring.choices import score
from brewlens.engine.text.chats import Prompt
from brewlens.engine.text.positions import Locator
from brewlens.engine.text.task_texts import each_in_chat

_P = ParamSpec("_P")
_R = TypeVar("_R")


@dataclass(frozen=True)
class States:
    #: [n, L, width]: the site's value at the captured token; by default each block's output.
    hidden: Floats
    #: [n, L, answers]: each block's output through the final norm and the head.
    logit_lens: Floats
    #: [n]: the model's own next token.
    output: Readout

    def _repr_html_(self) -> str:
        return arrays(
            "Captured states. `output` is a read-out of the model's own next token.",
            hidden=(self.hidden, "the site's value, by prompt and layer"),
            logit_lens=(self.logit_lens, "each answer's logit, by prompt and layer"),
        )


@dataclass(frozen=True)
class Decoded:
    #: [n, L, answers], less the unpatched target's logits (Equation 9).
    logits: Floats
    #: [n, L]: the same difference for the log-sum-exp of all other tokens.
    residual_logit: Floats
    #: [n, L], before the subtraction.
    raw: Readout

    def _repr_html_(self) -> str:
        return arrays(
            "CSD, less the target's own logits. `raw` is the read-out before that subtraction.",
            logits=(self.logits, "each answer's logit, by sample and layer"),
            residual_logit=(self.residual_logit, "the log-sum-exp of all other tokens"),
        )


def _using(
    method: Callable[Concatenate["Model", _P], _R],
) -> Callable[Concatenate["Model", _P], _R]:
    @wraps(method)
    def within(model: "Model", /, *args: _P.args, **kwargs: _P.kwargs) -> _R:
        with model.in_use():
            return method(model, *args, **kwargs)

    return within


class Model(LoadedModel):
    """A language model with its tokenizer, as `brewlens.load` makes it."""

    def _repr_html_(self) -> str:
        kind = type(self.module).__name__
        return view(f"A {kind} with {self.n_layers} layers of width {self.width:,}.")

    def output_texts(self, output: Readout, answers: Sequence[str]) -> list[str]:
        """The top token of each row: its answer, or else its text, which never equals an answer."""
        texts = []
        for token, answer in zip(output.top_token, output.top_answer, strict=True):
            text = answers[answer] if answer >= 0 else self._tokens.text(token)
            texts.append(f"{text} (token {token})" if answer < 0 and text in answers else text)
        return texts

    @_using
    def capture(
        self,
        prompts: Sequence[Prompt],
        answers: Sequence[str] | None = None,
        position: Position | Sequence[Position] = -1,
        site: Site = "block",
    ) -> States:
        """Every layer's state at one token, the logit lens and the model's output there.

        `answers` defaults to the ten digits. `position` holds for all prompts, or is a list with
        one for each. The site "head" gives a layer's heads side by side, and like "neuron" is NaN
        in a layer that has none.
        """
        require_known("site", site, SITES)
        structure, texts = self.structure, self.tokens.texts(prompts)
        ids = self.encode(texts)
        answer_ids = self._digits(texts) if answers is None else self.answer_ids(texts, answers)
        back = Locator(self.tokens, texts, ids).each(position)
        width = np.prod(structure.widest(site))
        hidden = np.empty((len(ids), self.n_layers, width), np.float32)
        lens = np.empty((len(ids), self.n_layers, len(answer_ids)), np.float32)
        output = Readout.empty(len(ids), len(answer_ids))

        def work(rows: Ints) -> None:
            own = [ids[row] for row in rows]
            if back.any() or site != "block":
                places = structure.places("block", site)
                found = self.engine.states_at(own, back[rows], places)
                values = dict(zip(places, found, strict=True))
                states = torch.stack([values[place] for place in structure.places()], dim=1)
                output[rows] = self.engine.read(states[:, -1], answer_ids)
                hidden[rows] = structure.by_unit(site, values).flatten(2).numpy()
            else:
                states, output[rows] = self.engine.capture(own, answer_ids)
                hidden[rows] = states.float().cpu().numpy()
            broken = ~states.isfinite().all(dim=2)
            if broken.any():
                row, layer = broken.nonzero()[0].tolist()
                ending = texts[int(rows[row])][-60:]
                raise selection.non_finite(self.dtype, f"from layer {layer} on …{ending!r}")
            logits = self.engine.lens(states.flatten(0, 1), answer_ids)
            lens[rows] = logits.unflatten(0, states.shape[:2]).cpu().numpy()
            bar.update(len(rows))

        with progress("capture", len(ids), "prompt") as bar:
            self.batcher.each(_lengths(ids), work, regime=self.structure.regime)
        return States(hidden, lens, self._finite(output))

    @_using
    def score(
        self,
        prompts: Sequence[Prompt],
        choices: Sequence[Sequence[str]],
        separate_answers: bool = False,
    ) -> list[Floats]:
        """For each prompt, the summed log-probability of each of its `choices` after it.

        With `separate_answers`, a choice begins a token even where the tokenizer would join it to
        the prompt.
        """
        return score(self, prompts, choices, separate_answers)

    @_using
    def decode(
        self, hidden: ArrayLike, target: Prompt | Sequence[Prompt], answers: Sequence[str] = DIGITS
    ) -> Decoded:
        """Context-Stripped Decoding (Equation 2) of the states `hidden`, of shape `[n, L, d]`.

        `target` is one prompt for all samples, or a list with one for each.
        """
        states = _finite_states(hidden)
        if states.ndim != 3 or states.shape[1:] != (self.n_layers, self.width) or not len(states):
            raise BrewlensError(
                f"The states have shape {states.shape}; this model's are "
                f"[n, {self.n_layers}, {self.width}]. Pass `capture(prompts).hidden`."
            )
        n = len(states)
        given: Any = target
        one = isinstance(given, str) or any(isinstance(item, Mapping) for item in given)
        targets = self.tokens.texts([given]) * n if one else list(given)
        if len(targets) != n:
            raise BrewlensError(f"Got {len(targets)} targets for {n} samples. Pass one, or {n}.")
        targets = self.tokens.texts(targets)
        index = {text: i for i, text in enumerate(dict.fromkeys(targets))}
        which = np.array([index[text] for text in targets])
        plan = Plan.of_patches(
            np.concatenate([which.repeat(self.n_layers), np.arange(len(index))]),
            np.tile(np.arange(self.n_layers), n),
            states.reshape(-1, self.width),
        )
        texts = list(index)
        readout = self._run("CSD", self.encode(texts), plan, self.answer_ids(texts, answers))
        raw = readout[np.arange(n * self.n_layers).reshape(n, -1)]
        baseline = readout[n * self.n_layers + which[:, None]]
        return Decoded(raw.logits - baseline.logits, raw.other_logit - baseline.other_logit, raw)

    @_using
    def intervene(
        self,
        prompts: Sequence[Prompt],
        arms: Sequence[Sequence[Arm]],
        answers: Sequence[str] = DIGITS,
    ) -> Readout:
        """The next token of each prompt under each of its arms, where an arm is a list of edits.

        The result has a row for each arm of `arms[0]`, then of `arms[1]`, and so on.
        """
        require_nested(arms)
        if len(prompts) != len(arms):
            raise BrewlensError(f"Got {len(arms)} lists of arms for {len(prompts)} prompts.")
        if not any(map(len, arms)):
            return Readout.empty(0, len(answers))
        texts = self.tokens.texts(prompts)
        ids = self.encode(texts)
        locate = Locator(self.tokens, texts, ids).back
        plan = Plan.of_arms(arms, self.structure, list(map(len, ids)), locate)
        return self._run("edits", ids, plan, self.answer_ids(texts, answers))

    @_using
    def generate(
        self,
        prompts: Sequence[Prompt],
        edits: Arm = (),
        *,
        arms: Sequence[Arm] | None = None,
        max_new_tokens: int = 32,
        stop: str | Sequence[str] | None = None,
        temperature: float = 0.0,
        seed: int = 0,
        chat: bool | Mapping[str, Any] | None = None,
    ) -> list[Reply]:
        """What the model writes after each prompt under `edits`, or under each of `arms` in turn.

        An edit's position is a token of the prompt, or `ALL` for those and every new one. A reply
        ends at one of the model's end tokens, at a `stop` text or after `max_new_tokens`. It has
        the most likely tokens, or with a `temperature` those drawn by `seed` and its prompt.
        """
        stops = [stop] if isinstance(stop, str) else () if stop is None else stop
        decoding = Decoding(max_new_tokens, stops, temperature, seed)
        texts = self.tokens.texts(each_in_chat(prompts, chat_of(chat)), answering=False)
        ids = self.encode(texts)
        locator = Locator(self.tokens, texts, ids)
        requests = Requests.of(ids, arms_of(edits, arms), self.structure, locator)
        return replies(self, requests, decoding)

    @_using
    def components(self, prompts: Sequence[Prompt]) -> Components:
        """Attention and MLP outputs at the last token, or `NotDecomposable`."""
        states = self.last_states(self.encode(prompts), component_places(self.structure))
        stacked = torch.stack(list(states.values()), dim=1).numpy()
        return Components.of_trace(stacked, self.dtype)

    @_using
    def last_states(self, ids: list[list[int]], places: Sequence[Place]) -> dict[Place, Tensor]:
        """The value [n, width] of each of `places` at the last of these tokens, on the CPU."""
        widths = (int(np.prod(self.structure.shape(*place))) for place in places)
        states = [torch.empty(len(ids), width) for width in widths]

        def work(rows: Ints) -> None:
            found = self.engine.states_at([ids[row] for row in rows], np.zeros_like(rows), places)
            for whole, own in zip(states, found, strict=True):
                whole[rows] = own.to(whole)
            bar.update(len(rows))

        with progress("states", len(ids), "prompt") as bar:
            self.batcher.each(_lengths(ids), work, regime=self.structure.regime)
        return dict(zip(places, states, strict=True))

    @_using
    def logit_lens(self, states: ArrayLike, answer_ids: Sequence[int]) -> Floats:
        """Answer logits [..., answers] of residual-stream vectors [..., d]."""
        vectors = _finite_states(states)
        flat = vectors.reshape(-1, self.width)
        logits = np.empty((len(flat), len(answer_ids)), np.float32)

        def work(rows: Ints) -> None:
            logits[rows] = self.engine.lens(torch.from_numpy(flat[rows]), answer_ids).cpu().numpy()

        self.batcher.each(np.ones(len(flat), np.int64), work)
        return logits.reshape(*vectors.shape[:-1], len(answer_ids))

    @_using
    def answer_directions(self, answer_ids: Sequence[int]) -> Floats:
        """Directions [answers, d]: γ ⊙ W_U[answer], with γ the final norm's gain (F.6)."""
        head, tokens = self.module.get_output_embeddings(), list(answer_ids)
        if type(head) is torch.nn.Linear:
            rows = head.weight[tokens]
        else:  # With an adapter, or quantised: `weight` is not what it multiplies by.
            basis = torch.eye(self.width, device=head.weight.device)
            rows = torch.cat([(head(e) - head(0 * e[:1]))[:, tokens] for e in basis.split(256)]).T
        norm = self.structure.tail[0] if self.structure.has_final_norm else torch.nn.Identity()
        # Norms store their gain in different ways, so measure it on a vector they leave alone.
        signs = torch.tensor([1e3, -1e3], device=rows.device).repeat(self.width)[: self.width]
        gain = (norm(signs) - norm(-signs)).to(rows.device) / (2 * signs.sign())
        return np.asarray((rows * gain).cpu().numpy())

    def _digits(self, texts: Sequence[str]) -> list[int]:
        """The digits' tokens, also after prompts that a digit would merge with, such as "2008"."""
        return self.answer_ids(texts if self.tokens.are_single(texts, DIGITS) else ['x = "'])

    def _run(self, label: str, ids: list[list[int]], plan: Plan, answer_ids: list[int]) -> Readout:
        readout = Readout.empty(len(plan.prompt), len(answer_ids))

        def work(prefix: Any, part: Plan, passes: Ints) -> None:
            readout[passes] = self.engine.resume(prefix, part, answer_ids)
            bar.update(len(passes))

        with progress(label, len(plan.prompt), "pass") as bar:
            self.each_pass(ids, plan, work)
        return self._finite(readout)

    def _finite(self, readout: Readout) -> Readout:
        if not (np.isfinite(readout.logits).all() and np.isfinite(readout.other_logit).all()):
            raise selection.non_finite(self.dtype, "in its logits")
        return readout


def _finite_states(array: ArrayLike) -> Floats:
    values = floats(array)
    if not np.isfinite(values).all():
        raise BrewlensError("The states hold non-finite values. Capture them again.")
    return values


def _lengths(ids: list[list[int]]) -> Ints:
    return np.array([len(prompt) for prompt in ids])
