"""Replies to prompts, token by token, in batches that do not change them."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
import polars as pl
import torch
from torch import Tensor
from torch.nn.functional import pad

from brewlens.core.arrays import Ints
from brewlens.core.errors import BrewlensError
from brewlens.core.notebook import view
from brewlens.core.sequences import shared_length
from brewlens.engine.edits import Arm, Edit
from brewlens.engine.generation.decoders import Decoder, decoder_for, fast_engine
from brewlens.engine.generation.requests import Requests
from brewlens.engine.loaded import LoadedModel
from brewlens.engine.passes.batching import progress
from brewlens.engine.passes.selection import non_finite

# A batch mostly holds cached keys and values, which are far lighter than a full pass's activations.
_CACHED_TOKENS_PER_TOKEN = 4
#: New tokens are decoded after so many earlier ones: SentencePiece drops a text's first space.
_CONTEXT = 4
#: Below this temperature, sampling is greedy in all but name, and its division could overflow.
_COLDEST = 1e-6
#: For sampling, the vocabulary is cut into blocks of so many tokens.
_BLOCK = 256
#: A notebook shows so many replies.
_SHOWN = 50

Ending = Literal["stop", "end_of_text", "length"]


@dataclass(frozen=True)
class Reply:
    #: What the model wrote, up to any stop text and without it.
    text: str
    #: The new ids. They include those of a stop text, and no end token.
    tokens: list[int]
    #: "length" is `max_new_tokens` or the model's context length.
    ending: Ending

    def _repr_html_(self) -> str:
        return Replies([self])._repr_html_()


class Replies(list[Reply]):
    """A list that a notebook shows as a table."""

    def _repr_html_(self) -> str:
        rows = [(reply.text, len(reply.tokens), reply.ending) for reply in self[:_SHOWN]]
        more = [f"These are the first {_SHOWN} of {len(self):,} replies."] * (len(self) > _SHOWN)
        return view(pl.DataFrame(rows, ["text", "tokens", "ending"], orient="row"), *more)


@dataclass(frozen=True)
class Decoding:
    """How tokens are chosen, and when a reply ends."""

    max_new_tokens: int
    stop: Sequence[str] = ()
    temperature: float = 0.0
    seed: int = 0

    def __post_init__(self) -> None:
        for name, least in (("max_new_tokens", 1), ("seed", 0)):
            if not isinstance(value := getattr(self, name), Integral) or int(value) < least:
                raise BrewlensError(f"`{name}` is {value!r}. Give a whole number from {least} up.")
        if not (isinstance(self.temperature, int | Real) and 0 <= self.temperature < np.inf):
            raise BrewlensError(
                f"`temperature` is {self.temperature!r}. Give 0 for the most likely tokens, or a "
                "positive number to sample."
            )
        listed = isinstance(self.stop, list | tuple)
        if not (listed and all(isinstance(text, str) and text for text in self.stop)):
            raise BrewlensError(f"`stop` is {self.stop!r:.60}. Give a text, or a list of texts.")


def arms_of(edits: Any, arms: Any) -> list[Arm]:
    """Each of `arms` with the common `edits`, or without arms those alone."""

    def is_arm(given: Any) -> bool:
        return isinstance(given, list | tuple) and all(isinstance(own, Edit) for own in given)

    if not is_arm(edits):
        raise BrewlensError(
            "`edits` takes a list of edits, such as [edit]. For several, see `arms`."
        )
    if arms is not None and not (
        isinstance(arms, list | tuple) and arms and all(map(is_arm, arms))
    ):
        raise BrewlensError(
            "`arms` takes one or more arms, each a list of edits, and runs every prompt under "
            "each. [[], [edit]] gives the unedited reply and then the edited one."
        )
    return [[*edits, *arm] for arm in arms or [[]]]


def replies(model: LoadedModel, requests: Requests, decoding: Decoding) -> list[Reply]:
    """A reply for each request. For use within `model.in_use()`."""
    done: dict[int, Reply] = {}

    def work(rows: Ints) -> None:
        own = requests.select(rows)
        with decoder_for(model, own) as decoder:
            found = _written(model, decoder, own.prompts, decoding)
        done.update(zip(rows.tolist(), found, strict=True))
        bar.update(len(rows))

    longest = np.minimum(requests.lengths + decoding.max_new_tokens, model.context_length or 2**31)
    # In lockstep, each token by which a batch's prompts differ in length costs a pass.
    spread = max(8, decoding.max_new_tokens // _CACHED_TOKENS_PER_TOKEN)
    with progress("generate", len(longest), "reply") as bar:
        model.batcher.each(
            1 + longest // _CACHED_TOKENS_PER_TOKEN,
            work,
            regime=None if fast_engine(model) else lambda cost: cost // spread,
        )
    return Replies(done[row] for row in range(len(longest)))


def _written(
    model: LoadedModel, decoder: Decoder, prompts: list[list[int]], decoding: Decoding
) -> list[Reply]:
    end_tokens = _end_tokens(model)
    drafts = going = [_Draft(model, prompt, decoding, end_tokens) for prompt in prompts]
    while going:
        ready, logits = decoder.advance([draft.sequence for draft in going])
        if not ready:
            continue
        best, tokens = logits.max(dim=1)
        if not best.isfinite().all():
            raise non_finite(model.dtype, "in its logits")
        if decoding.temperature >= _COLDEST:
            tokens = sampled(logits, decoding.temperature, [going[row].draws for row in ready])
        for row, token in zip(ready, tokens.tolist(), strict=True):
            going[row].add(token)
        rows = _gaps_filled([row for row, draft in enumerate(going) if not draft.ending])
        if 0 < len(rows) < len(going):
            decoder.keep(rows)
        going = [going[row] for row in rows]
    return [draft.reply() for draft in drafts]


def generator_for(seed: int, prompt: Sequence[int]) -> np.random.Generator:
    """A reply's random numbers, which depend on its prompt and the seed, and not on its batch.

    The arms of a prompt get the same draws, so that their replies differ by the edits alone.
    """
    return np.random.default_rng([seed, len(prompt), *prompt])


def sampled(logits: Tensor, temperature: float, draws: Sequence[np.random.Generator]) -> Tensor:
    """A token for each row of `logits`, by the softmax at that temperature.

    It draws a block and then a token of that block, each as the maximum under Gumbel noise. That
    needs few random numbers, and rounding moves a maximum far less often than a cumulative sum.
    """

    def best(scores: Tensor) -> Tensor:
        noise = np.stack([own.gumbel(size=scores.shape[1]) for own in draws]).astype(np.float32)
        return (scores + torch.from_numpy(noise).to(scores.device)).argmax(dim=1)

    scaled = (logits - logits.amax(dim=1, keepdim=True)).float() / temperature
    blocks = pad(scaled, (0, -logits.shape[1] % _BLOCK), value=-torch.inf).unflatten(
        1, (-1, _BLOCK)
    )
    block = best(blocks.logsumexp(dim=2))
    return block * _BLOCK + best(blocks[torch.arange(len(block), device=block.device), block])


def _gaps_filled(rows: list[int]) -> list[int]:
    """These ascending rows, ordered so that as many as possible keep their place."""
    staying, last = set(rows), reversed(rows)
    return [row if row in staying else next(last) for row in range(len(rows))]


class _Draft:
    """A reply while it is written."""

    def __init__(
        self, model: LoadedModel, prompt: list[int], decoding: Decoding, end_tokens: set[int]
    ) -> None:
        self._tokenizer, self._stop, self._end_tokens = model.tokenizer, decoding.stop, end_tokens
        self.sequence, self._start = list(prompt), len(prompt)
        # The last token is written but never read, so it may lie beyond the context.
        self._limit = min(
            len(prompt) + decoding.max_new_tokens, (model.context_length or 2**31) + 1
        )
        #: A stop text has at most as many tokens as bytes.
        self._longest_stop = max((len(text.encode()) for text in decoding.stop), default=0)
        self.draws = generator_for(decoding.seed, prompt)
        self.ending: Ending | None = None

    def add(self, token: int) -> None:
        if token in self._end_tokens:
            self.ending = "end_of_text"
            return
        self.sequence.append(token)
        recent = max(self._start, len(self.sequence) - self._longest_stop)
        if self._stop and any(map(self._text(recent).__contains__, self._stop)):
            self.ending = "stop"
        elif len(self.sequence) == self._limit:
            self.ending = "length"

    def reply(self) -> Reply:
        assert self.ending
        text = self._text(self._start)
        end = min((text.index(stop) for stop in self._stop if stop in text), default=None)
        return Reply(text[:end], self.sequence[self._start :], self.ending)

    def _text(self, start: int) -> str:
        """What the tokens from `start` on add to the text."""
        first = max(0, start - _CONTEXT)
        # Some tokenizers cannot read any of a run of bytes that begins inside a character.
        while first > max(0, start - 2 * _CONTEXT) and self._decoded(first, start)[:1] == "\ufffd":
            first -= 1
        before, whole = self._decoded(first, start), self._decoded(first, None)
        return whole[shared_length([before, whole]) :]

    def _decoded(self, start: int, stop: int | None) -> str:
        tokens = self.sequence[start:stop]
        return str(self._tokenizer.decode(tokens, clean_up_tokenization_spaces=False))


def _end_tokens(model: LoadedModel) -> set[int]:
    config = getattr(model.module, "generation_config", None) or model.module.config
    configured = getattr(config, "eos_token_id", None)
    tokens = configured if isinstance(configured, list) else [configured]
    return {token for token in (*tokens, model.tokenizer.eos_token_id) if token is not None}
