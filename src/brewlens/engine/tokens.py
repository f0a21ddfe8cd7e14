"""Text to token ids, under one policy for source and target prompts."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from brewlens.core.errors import BrewlensError
from brewlens.engine.tokenizer_files import lost_bos

#: How the text of a special token, such as <|im_start|>, is read in a prompt.
SPECIAL_TOKENS = ("tokens", "text")
_INDENTED = 'def f(x):\n    if x:\n        return 1\n\n# The value of x is "'
#: A tokenizer returns some kilobytes for each text, so it gets this many at a time.
_TEXTS = 1024


def context_length(config: Any) -> int | None:
    text = config.get_text_config()
    return getattr(text, "max_position_embeddings", None) or getattr(text, "max_seq_len", None)


class Tokens:
    """A prompt is the tokenizer's own leading special tokens, once, and then its text."""

    def __init__(
        self,
        tokenizer: Any,
        context_length: int | None,
        embeddings: int | None = None,
        special_tokens: str = "tokens",
    ) -> None:
        self.tokenizer = tokenizer
        self.context_length = context_length
        #: How many tokens the model has an embedding for.
        self.embeddings = embeddings
        self._options = {"split_special_tokens": True} if special_tokens == "text" else {}
        (plain,) = self._plain([_INDENTED])
        restored = tokenizer.decode(plain, clean_up_tokenization_spaces=False)
        if restored.strip() != _INDENTED:
            raise BrewlensError(
                f"The tokenizer does not preserve indented code: {_INDENTED!r} comes back as "
                f"{restored!r}. Use a model whose tokenizer keeps spaces and line breaks, or "
                "give the tokenizer's folder or id, so that it is read from its files."
            )
        with _settings_kept(tokenizer):
            marked = tokenizer.encode(_INDENTED)
            lost = [tokenizer.bos_token_id] if lost_bos(tokenizer) else []
        self.bos: list[int] = lost + marked[: marked.index(plain[0])]

    def encode(self, prompts: Sequence[str], names: Sequence[str] | None = None) -> list[list[int]]:
        """`names` stand for the prompts in error messages."""
        if isinstance(prompts, str) or len(prompts) == 0:
            raise BrewlensError("Pass a list of one or more prompts.")
        encoded = [self._with_one_bos(ids) for ids in self._plain(prompts)]
        for name, ids in zip(names or range(len(prompts)), encoded, strict=True):
            if len(ids) == len(self.bos):
                raise BrewlensError(f"Prompt {name} is empty. Give it some text, or remove it.")
            if self.context_length and len(ids) > self.context_length:
                raise BrewlensError(
                    f"Prompt {name} has {len(ids):,} tokens, beyond the model's context length "
                    f"of {self.context_length:,}. Shorten it, or use another model."
                )
            self._require_embedding(max(ids), f"Prompt {name}")
        return encoded

    def answer_ids(self, prompts: Sequence[str], answers: Sequence[str]) -> list[int]:
        """The token of each answer as it follows the prompts.

        An answer encoded alone can differ: SentencePiece puts a space before it, and one token
        can span the join. Merges are local, so an ending stands for all prompts that have it.
        """
        first, *others = dict.fromkeys(prompt[-32:] for prompt in prompts)
        found = self._answers_after([first, *others], answers)
        tokens = next(found)
        for ending, following in zip(others, found, strict=True):
            if following != tokens:
                raise BrewlensError(
                    f"The answers are different tokens after {first!r} and after {ending!r}. "
                    "End all prompts in the same way."
                )
        if len(set(tokens)) < len(tokens):
            raise BrewlensError(
                f"Some of the answers {list(answers)} are the same token for this model. "
                "Choose answers that its tokenizer tells apart."
            )
        self._require_embedding(max(tokens, default=0), "An answer")
        return tokens

    def text(self, token: int) -> str:
        return str(self.tokenizer.decode([int(token)], clean_up_tokenization_spaces=False))

    def _answers_after(self, endings: list[str], answers: Sequence[str]) -> Iterator[list[int]]:
        suffixes = ["", *answers]
        step = max(1, _TEXTS // len(suffixes))
        for start in range(0, len(endings), step):
            some = endings[start : start + step]
            encoded = self._plain([ending + suffix for ending in some for suffix in suffixes])
            for index, ending in enumerate(some):
                base, *extended = encoded[index * len(suffixes) : (index + 1) * len(suffixes)]
                for answer, ids in zip(answers, extended, strict=True):
                    if ids[:-1] != base:
                        raise BrewlensError(
                            f"The answer {answer!r} is not a single token after {ending!r} for "
                            "this model. Choose other answers, or end the prompt differently: a "
                            "space before the answer usually belongs to the answer "
                            "(`answer_prefix`)."
                        )
                yield [ids[-1] for ids in extended]

    def _with_one_bos(self, ids: list[int]) -> list[int]:
        """A rendered chat often has its BOS written out."""
        while self.bos and ids[: len(self.bos)] == self.bos:
            ids = ids[len(self.bos) :]
        return self.bos + ids

    def _require_embedding(self, token: int, holder: str) -> None:
        if self.embeddings and token >= self.embeddings:
            raise BrewlensError(
                f"{holder} has the token {self.text(token)!r} (id {token}), which the model has "
                f"no embedding for: it has {self.embeddings:,}. Use the tokenizer that the model "
                "was trained with, or leave that token out."
            )

    def _plain(self, texts: Sequence[str]) -> list[list[int]]:
        options = {"add_special_tokens": False, "verbose": False, **self._options}
        texts, encoded = list(texts), []
        with _settings_kept(self.tokenizer):
            for start in range(0, len(texts), _TEXTS):
                encoded += self.tokenizer(texts[start : start + _TEXTS], **options)["input_ids"]
        return encoded


@contextmanager
def _settings_kept(tokenizer: Any) -> Iterator[None]:
    """A call leaves its options in the Rust backend, from where they would even be saved."""
    backend = getattr(tokenizer, "backend_tokenizer", None)
    if backend is None:
        yield
        return
    truncation, padding, split = backend.truncation, backend.padding, backend.encode_special_tokens
    try:
        yield
    finally:
        backend.encode_special_tokens = split
        if truncation:
            backend.enable_truncation(**truncation)
        if padding:
            backend.enable_padding(**padding)
