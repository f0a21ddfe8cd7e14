"""The logit lens at the ends of texts that begin alike, such as the cuts of one reasoning."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from brewlens.core.arrays import Floats, Ints
from brewlens.core.sequences import shared_length
from brewlens.engine.loaded import LoadedModel
from brewlens.engine.passes.selection import finite
from brewlens.engine.passes.trees import Tree
from brewlens.engine.scoring.reading import Query, Reading, read_nodes
from brewlens.engine.scoring.tries import Trie, tries_of
from brewlens.engine.text.chats import like

#: Merges are local, so so many characters stand for all texts that end in them.
_ENDING = 32
#: A tree holds at most so many tokens beside its longest text: its attention grows with the square.
_TWIGS = 1024


def cut_scores(
    model: LoadedModel, texts: Sequence[str], choices: Sequence[str], name: str
) -> tuple[Floats, Ints]:
    """Scores [texts, L, choices] by the logit lens, and each text's number of tokens.

    A score is a choice's log-probability, up to a constant. Each text is tokenised whole, as the
    model would read it alone. For use within `model.in_use()`.
    """
    ids = model.encode(texts, [f"{name}, with its reasoning and the cue,"] * len(texts))
    endings = [like(text, text[-_ENDING:]) for text in texts]
    distinct = list(dict.fromkeys(endings))
    found = tries_of(model.tokens, distinct, [choices] * len(distinct), [name] * len(distinct))
    spellings = {ending: trie.spellings for ending, trie in zip(distinct, found, strict=True)}
    tries = [Trie(own, spellings[ending]) for own, ending in zip(ids, endings, strict=True)]
    sequences = [[*trie.prompt, *tail] for trie in tries for tail in trie.children]
    model.tokens.require_readable(max(sequences, key=len), f"{name}, with its longest answer,")
    return _scores(model, tries, _states(model, sequences)), np.array(list(map(len, ids)))


def _scores(model: LoadedModel, tries: list[Trie], states: Tensor) -> Floats:
    """The choices' scores from `states`, which has a row for each inner node of each trie."""
    first = tries[0].paths
    if len(states) == len(tries) and all(trie.paths == first for trie in tries):
        # Single tokens need only their own rows of the head.
        logits = model.engine.lens(states.flatten(0, 1), [token for (token,) in first])
        return finite(logits.unflatten(0, states.shape[:2]).cpu().numpy(), model.dtype)
    queries = [Query(children) for trie in tries for children in trie.children.values()]
    nodes = iter(read_nodes(model, states, queries))
    return Reading.of(tries, [{t: next(nodes) for t in trie.children} for trie in tries]).log_probs


def _states(model: LoadedModel, sequences: list[list[int]]) -> Tensor:
    """Block outputs [sequences, L, d] at each one's last token."""
    trees = list(_trees(model, sequences))
    found: dict[int, Tensor] = {}

    def work(batch: Ints) -> None:
        (index,) = batch.tolist()
        found[index] = model.engine.branch([trees[index]])

    # Each fills a batch. The batcher turns a lack of memory into a message.
    model.batcher.each(np.full(len(trees), model.batcher.tokens), work)
    return torch.cat([found[index] for index in range(len(trees))])


def _trees(model: LoadedModel, sequences: list[list[int]]) -> Iterator[Tree]:
    """Runs of consecutive sequences that share a pass."""
    packed = model.engine is not model.reference
    for _, alike in groupby(sequences, lambda own: model.structure.regime(len(own))):
        run, extra = list[list[int]](), 0
        for sequence in alike:
            # The fast engine computes what two texts share once. The other repeats most of it.
            shared = shared_length([run[-1], sequence]) if run else 0
            extra += len(run[-1]) - packed * shared if run else 0
            most = _TWIGS if packed else model.batcher.tokens - len(sequence)
            if run and (extra > most or not shared):
                yield _tree(run)
                run, extra = [], 0
            run.append(sequence)
        yield _tree(run)


def _tree(sequences: list[list[int]]) -> Tree:
    shared = shared_length(sequences)
    return Tree(sequences[0][:shared], [tuple(own[shared:]) for own in sequences])
