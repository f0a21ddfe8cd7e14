"""Reduce a vocabulary of logits, on its device, to what the lenses need."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import torch
from torch import Tensor

from brewlens.core.arrays import Floats, Ints
from brewlens.core.notebook import arrays


@dataclass(frozen=True)
class Readout:
    """Next-token logits of any number of passes."""

    #: [..., answers]
    logits: Floats
    #: The log-sum-exp of every token that is not an answer.
    other_logit: Floats
    #: The argmax over the whole vocabulary.
    top_token: Ints
    #: That token's index among the answers, or -1.
    top_answer: Ints

    @property
    def non_answer_mass(self) -> Floats:
        total = np.logaddexp(np.logaddexp.reduce(self.logits, axis=-1), self.other_logit)
        return np.asarray(np.exp(self.other_logit - total))

    def _repr_html_(self) -> str:
        return arrays(
            "The next token, in each pass.",
            logits=(self.logits, "the logit of each answer"),
            non_answer_mass=(self.non_answer_mass, "the probability of all other tokens"),
            other_logit=(self.other_logit, "the log-sum-exp of their logits"),
            top_token=(self.top_token, "the best token of the whole vocabulary"),
            top_answer=(self.top_answer, "its index among the answers, or -1"),
        )

    @classmethod
    def empty(cls, rows: int, answers: int) -> "Readout":
        return cls(
            np.empty((rows, answers), np.float32),
            np.empty(rows, np.float32),
            np.empty(rows, np.int64),
            np.empty(rows, np.int64),
        )

    def __getitem__(self, index: Any) -> "Readout":
        return Readout(*(getattr(self, field.name)[index] for field in fields(self)))

    def __setitem__(self, index: Any, rows: "Readout") -> None:
        for field in fields(self):
            getattr(self, field.name)[index] = getattr(rows, field.name)


def reduce_vocabulary(pieces: Iterable[Tensor], answer_ids: Sequence[int]) -> Readout:
    """The read-out of consecutive `pieces` of logits, [rows, some tokens], which it overwrites."""
    answers: dict[int, Tensor] = {}
    sums = []
    start = 0
    for piece in pieces:
        peak = piece.amax(dim=1)
        if start == 0:
            best, top = peak, piece.argmax(dim=1)
        else:
            # An argmax costs many times a maximum, and few rows have their top token here.
            rows = (peak > best).nonzero()[:, 0]
            top[rows] = piece[rows].argmax(dim=1) + start
            best = torch.maximum(best, peak)
        here = [token for token in answer_ids if 0 <= token - start < piece.shape[1]]
        if here:
            columns = torch.tensor(here, device=piece.device) - start
            answers.update(zip(here, piece[:, columns].unbind(dim=1), strict=True))
            piece[:, columns] = torch.finfo(piece.dtype).min
            peak = piece.amax(dim=1)
        sums.append(piece.sub_(peak[:, None]).exp_().sum(dim=1).log_() + peak)
        start += piece.shape[1]
    top_token = top.cpu().numpy()
    matches = top_token[:, None] == np.asarray(answer_ids)
    return Readout(
        torch.stack([answers[token] for token in answer_ids], dim=1).cpu().numpy(),
        torch.stack(sums).logsumexp(dim=0).cpu().numpy(),
        top_token,
        np.where(matches.any(axis=1), matches.argmax(axis=1), -1),
    )
