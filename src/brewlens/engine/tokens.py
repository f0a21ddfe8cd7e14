"""Text to token ids, under one policy for source and target prompts."""

from collections.abc import Sequence
from typing import Any

from brewlens.core.errors import BrewlensError

_INDENTED = 'def f(x):\n    if x:\n        return 1\n\n# The value of x is "'


class Tokens:
    """A prompt is the tokenizer's own leading special tokens, once, and then plain text."""

    def __init__(self, tokenizer: Any, context_length: int | None) -> None:
        self.tokenizer = tokenizer
        self.context_length = context_length
        (plain,) = self._plain([_INDENTED])
        restored = tokenizer.decode(plain, clean_up_tokenization_spaces=False)
        if restored.strip() != _INDENTED:
            raise BrewlensError(
                f"The tokenizer does not preserve indented code: {_INDENTED!r} comes back as "
                f"{restored!r}. Use a model whose tokenizer keeps spaces and line breaks."
            )
        marked = tokenizer.encode(_INDENTED)
        self.bos: list[int] = marked[: marked.index(plain[0])]

    def encode(self, prompts: Sequence[str], names: Sequence[str] | None = None) -> list[list[int]]:
        """`names` stand for the prompts in error messages."""
        if isinstance(prompts, str) or len(prompts) == 0:
            raise BrewlensError("Pass a list of one or more prompts.")
        encoded = [self.bos + ids for ids in self._plain(prompts)]
        for name, ids in zip(names or range(len(prompts)), encoded, strict=True):
            if len(ids) == len(self.bos):
                raise BrewlensError(f"Prompt {name} is empty. Give it some text, or remove it.")
            if self.context_length and len(ids) > self.context_length:
                raise BrewlensError(
                    f"Prompt {name} has {len(ids):,} tokens, beyond the model's context length "
                    f"of {self.context_length:,}. Shorten it, or use another model."
                )
        return encoded

    def answer_ids(self, prompts: Sequence[str], answers: Sequence[str]) -> list[int]:
        """The token of each answer as it follows the prompts.

        An answer encoded alone can differ: SentencePiece puts a space before it, and one token
        can span the join. Merges are local, so an ending stands for all prompts that have it.
        """
        endings, suffixes = list(dict.fromkeys(prompt[-32:] for prompt in prompts)), ["", *answers]
        encoded = self._plain([ending + suffix for ending in endings for suffix in suffixes])
        found: dict[tuple[int, ...], str] = {}
        for index, ending in enumerate(endings):
            base, *extended = encoded[index * len(suffixes) : (index + 1) * len(suffixes)]
            for answer, ids in zip(answers, extended, strict=True):
                if ids[:-1] != base:
                    raise BrewlensError(
                        f"The answer {answer!r} is not a single token after {ending!r} for this "
                        "model. Choose other answers, or end the prompt differently: a space "
                        "before the answer usually belongs to the answer (`answer_prefix`)."
                    )
            found[tuple(ids[-1] for ids in extended)] = ending
        tokens, *others = found
        if others:
            raise BrewlensError(
                f"The answers are different tokens after {found[tokens]!r} and after "
                f"{found[others[0]]!r}. End all prompts in the same way."
            )
        if len(set(tokens)) < len(tokens):
            raise BrewlensError(
                f"Some of the answers {list(answers)} are the same token for this model. "
                "Choose answers that its tokenizer tells apart."
            )
        return list(tokens)

    def text(self, token: int) -> str:
        return str(self.tokenizer.decode([int(token)], clean_up_tokenization_spaces=False))

    def _plain(self, texts: Sequence[str]) -> list[list[int]]:
        encoded = self.tokenizer(
            list(texts), add_special_tokens=False, split_special_tokens=True, verbose=False
        )
        return list(encoded["input_ids"])
