"""A module and its tokenizer, checked, with the engine that runs them and their provenance."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch

from brewlens.core.arrays import Ints
from brewlens.core.errors import BrewlensError
from brewlens.core.task import DIGITS
from brewlens.engine.anatomy import structure
from brewlens.engine.anatomy.borrowing import borrowed, read_out_in_float32, turn_with
from brewlens.engine.loading.adapters import active_adapters
from brewlens.engine.loading.provenance import couples_rows, fingerprint, quantisation
from brewlens.engine.passes import selection
from brewlens.engine.passes.batching import Batcher
from brewlens.engine.passes.plan import Plan
from brewlens.engine.passes.reference import ReferenceEngine
from brewlens.engine.text.chats import Prompt
from brewlens.engine.text.tokens import Tokens, context_length

_TRIAL_TEXT = "x = 3\ny = x + 4\n# The value of y is not known"
_CPU_TOKENS, _GPU_TOKENS = 2048, 16384
#: Begins the revision of a model that came from no files.
IN_MEMORY = "memory:"


class LoadedModel:
    """A checked `module` and `tokenizer`, which between calls are exactly as they were found.

    `source` says which files they came from. A `shared` module's owner may change it between
    calls: it is then checked again, and its record follows.
    """

    def __init__(
        self,
        module: Any,
        tokenizer: Any,
        engine: str = "auto",
        source: dict[str, Any] | None = None,
        special_tokens: str = "tokens",
        shared: bool = False,
    ) -> None:
        self.module, self.tokenizer = module, tokenizer
        self._wanted, self._source, self._special_tokens = engine, source, special_tokens
        self._shared, self._in_use = shared, False
        self._record: dict[str, Any] | None = None
        with turn_with(module):
            self._check()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """The module in eval mode, without gradients and with a float32 read-out. May be nested.

        `structure`, `engine` and `reference` are for use in here. Other threads wait.
        """
        with turn_with(self.module):
            self._follow()
            with nullcontext() if self._in_use else self._borrowed():
                yield

    @property
    def record(self) -> dict[str, Any]:
        """What stored results say about this model. Of a shared one, that takes a pass over it."""
        with turn_with(self.module):
            self._follow()
            self._record = self._record or self._described()
            return self._record

    @property
    def tokens(self) -> Tokens:
        with turn_with(self.module):
            self._follow()
            return self._tokens

    def encode(
        self, prompts: Sequence[Prompt], names: Sequence[str] | None = None
    ) -> list[list[int]]:
        """Each prompt's token ids. `names` stand for the prompts in error messages."""
        return self.tokens.encode(prompts, names)

    def answer_ids(self, prompts: Sequence[Prompt], answers: Sequence[str] = DIGITS) -> list[int]:
        """The token of each answer, which must be a single one after every prompt."""
        if not (len(answers) and all(isinstance(answer, str) for answer in answers)):
            raise BrewlensError(
                f"The answers are {answers!r:.60}. Give a list of texts, such as [' yes', ' no']; "
                "`model.tokenizer.decode([token])` gives the text of a token id."
            )
        return self.tokens.answer_ids(prompts, answers)

    def each_pass(
        self, ids: list[list[int]], plan: Plan, work: Callable[[Any, Plan, Ints], None]
    ) -> None:
        """Run a plan's passes in batches, with each prompt computed once.

        `work` gets what the engine's `prefill` kept of some prompts, a part of the plan on those
        prompts, and the rows of that part's passes in the whole plan.
        """
        lengths, reach = np.array([len(prompt) for prompt in ids]), plan.reach()
        # A resumed pass runs from its first edited token on; a traced one is the whole prompt.
        costs = lengths[plan.prompt] if self.engine is self.reference else 1 + reach
        # Passes that start together fill every block that they run, and in the same few shapes.
        by_entry = np.argsort(plan.entries(self.n_layers), kind="stable")

        def with_prefix(batch: Ints) -> None:
            local = np.full(len(ids), -1)
            local[batch] = np.arange(len(batch))
            passes = by_entry[local[plan.prompt[by_entry]] >= 0]
            prefix = self.engine.prefill([ids[row] for row in batch], reach[passes].max(initial=0))

            def resume(rows: Ints) -> None:
                chosen = passes[rows]
                work(prefix, plan.select(chosen, local[plan.prompt[chosen]]), chosen)

            self.batcher.each(costs[passes], resume)

        self.batcher.each(lengths, with_prefix, regime=self.structure.regime)

    def _described(self) -> dict[str, Any]:
        weights = fingerprint(self.module)
        name = self.module.name_or_path or type(self.module).__name__
        return {
            **(self._source or {"id": name, "revision": IN_MEMORY + weights}),
            "weights": weights,
            "adapters": active_adapters(self.module),
            "quantisation": quantisation(self.module),
            "dtype": str(self.dtype).removeprefix("torch."),
            "device": self.structure.device.type,
            "engine": self.engine_name,
            "architecture": type(self.module).__name__,
            "n_layers": self.n_layers,
            "width": self.width,
            "parameters": self._parameters,
            "context_length": self.context_length,
            "bos": self._tokens.bos,
            "special_tokens": self._special_tokens,
        }

    def _check(self) -> None:
        module = self.module
        self.context_length = context_length(module.config)
        embeddings = len(module.get_input_embeddings().weight)
        self._tokens = Tokens(self.tokenizer, self.context_length, embeddings, self._special_tokens)
        self._parameters = module.num_parameters()
        (trial,) = self._tokens.encode([_TRIAL_TEXT], ["for the check on load"])
        with borrowed(module):
            found = self.structure = structure.inspect(module, trial)
        self.n_layers, self.width, self.dtype = len(found.blocks), found.width, found.dtype
        self.reference = ReferenceEngine(found)
        with self._borrowed():
            self.engine = selection.choose(self.reference, self._wanted, trial)
        self.engine_name = self.engine.name
        tokens = _GPU_TOKENS if found.device.type == "cuda" else _CPU_TOKENS
        self.batcher = Batcher(1 if couples_rows(module) else tokens)
        self._checked = self._outline()

    def _follow(self) -> None:
        if self._shared and not self._in_use:
            self._record = None
            if self._outline() != self._checked:
                self._check()

    def _outline(self) -> list[Any]:
        """All that the check depends on, which the values of the weights do not."""
        module = self.module
        return [
            (context_length(module.config), active_adapters(module)),
            getattr(self.tokenizer, "add_bos_token", None),
            *((w.dtype, w.device, w.shape) for w in module.parameters()),
            *(
                (
                    part,
                    vars(part).get("forward"),
                    *part._forward_hooks,
                    *part._forward_pre_hooks,
                )
                for part in module.modules()
            ),
        ]

    @contextmanager
    def _borrowed(self) -> Iterator[None]:
        self._in_use = True
        try:
            with borrowed(self.module):
                if self.dtype != torch.float32:
                    read_out_in_float32(self.structure.tail)
                yield
        finally:
            self._in_use = False
            self.reference.release()
