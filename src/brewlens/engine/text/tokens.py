"""Text to token ids, under one policy for source and target prompts."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any

from transformers.convert_slow_tokenizer import bytes_to_unicode

from brewlens.core.errors import BrewlensError
from brewlens.core.task import Continuation
from brewlens.engine.loading.tokenizer_files import lost_bos
from brewlens.engine.text.chats import Prompt, Rendered, like, render, warn_of_renderings

#: How the text of a special token, such as <|im_start|>, is read in a prompt.
SPECIAL_TOKENS = ("tokens", "text")
_INDENTED = 'def f(x):\n    if x:\n        return 1\n\n# The value of x is "'
#: A tokenizer returns some kilobytes for each text, so it gets this many at a time.
_TEXTS = 1024
#: Byte-level vocabularies write each byte as one of these characters.
_BYTES = {character: byte for byte, character in bytes_to_unicode().items()}


def context_length(config: Any) -> int | None:
    text = config.get_text_config()
    return getattr(text, "max_position_embeddings", None) or getattr(text, "max_seq_len", None)


def is_separate(answer: str) -> bool:
    """Whether the user wants this answer to begin a token, whatever the prompt ends in."""
    return isinstance(answer, Continuation) and answer.separate


class Tokens:
    """A prompt is the tokenizer's own leading special tokens, once, and then its text.

    A chat is just what its template writes.
    """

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

    def render(self, prompt: Prompt, name: object = 0) -> str:
        """Text as it is, and a chat in the model's template."""
        if isinstance(prompt, str):
            return prompt
        text = render(self.tokenizer, prompt, name)
        for marker in self.tokenizer.all_special_tokens if self._options else ():
            if any(marker in message["content"] for message in prompt):
                raise BrewlensError(
                    f"Prompt {name} mentions {marker}, which in a chat cannot be read as text. "
                    "Leave it out, or set special_tokens to 'tokens'."
                )
        return text

    def texts(
        self, prompts: Sequence[Prompt], names: Sequence[str] | None = None, answering: bool = True
    ) -> list[str]:
        """Each prompt as the model reads it, with a warning of what a template did to the chats.

        `names` stand for the prompts in messages. `answering` is that of `warn_of_renderings`.
        """
        if isinstance(prompts, str) or len(prompts) == 0:
            raise BrewlensError("Pass a list of one or more prompts.")
        texts = list(map(self.render, prompts, names or range(len(prompts))))
        fresh = (text for text, own in zip(texts, prompts, strict=True) if text is not own)
        warn_of_renderings(fresh, answering)
        return texts

    def encode(
        self, prompts: Sequence[Prompt], names: Sequence[str] | None = None
    ) -> list[list[int]]:
        texts = self.texts(prompts, names)
        encoded = [
            ids if isinstance(text, Rendered) else self._with_one_bos(ids)
            for text, ids in zip(texts, self._plain(texts), strict=True)
        ]
        for name, ids in zip(names or range(len(prompts)), encoded, strict=True):
            if ids in ([], self.bos):
                raise BrewlensError(f"Prompt {name} is empty. Give it some text, or remove it.")
            self.require_readable(ids, name)
        return encoded

    def require_readable(self, ids: Sequence[int], name: object) -> None:
        """Refuse a prompt that is too long for the model, or has a token that it lacks."""
        if self.context_length and len(ids) > self.context_length:
            raise BrewlensError(
                f"Prompt {name} has {len(ids):,} tokens, beyond the model's context length "
                f"of {self.context_length:,}. Shorten it, or use another model."
            )
        self._require_embedding(max(ids), f"Prompt {name}")

    def beginning(self, name: object) -> list[int]:
        """The tokens before a whole text: the BOS, or else the token that parts documents."""
        markers = self.tokenizer.bos_token_id, self.tokenizer.eos_token_id
        if not (ids := self.bos or [token for token in markers if token is not None][:1]):
            raise BrewlensError(
                f"Prompt {name} is empty, and the tokenizer has no token to begin a text with. "
                "Move the text's first word into the prompt."
            )
        return list(ids)

    def apart(self, answer: str) -> list[int]:
        """An answer's tokens where it begins a token, without SentencePiece's leading space."""
        for before in ("\n", "=", "a"):
            alone, both = self._plain([before, before + answer])
            if both[: len(alone)] == alone:
                return both[len(alone) :]
        return self._plain([answer])[0]

    def answer_ids(self, prompts: Sequence[Prompt], answers: Sequence[str]) -> list[int]:
        """The token of each answer as it follows the prompts.

        An answer encoded alone can differ: SentencePiece puts a space before it, and one token
        can span the join. Merges are local, so an ending stands for all prompts that have it.
        """
        first, tokens = None, []
        for ending, following in self._answers_after(prompts, answers):
            if None in following:
                raise BrewlensError(
                    f"The answer {answers[following.index(None)]!r} is not a single token after "
                    f"{ending!r} for this model. Choose other answers, or end the prompt "
                    "differently: a space before the answer usually belongs to the answer "
                    "(`answer_prefix`). If the tokenizer joins the two, see `separate_answers`."
                )
            if first is None:
                first, tokens = ending, [token for token in following if token is not None]
            elif following != tokens:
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

    def are_single(self, prompts: Sequence[Prompt], answers: Sequence[str]) -> bool:
        """Whether every answer adds exactly one token to every prompt."""
        return all(None not in found for _, found in self._answers_after(prompts, answers))

    def text(self, *tokens: int) -> str:
        r"""The tokens' text. Bytes that are only a piece of a character are shown as `\xe7`."""
        ids = [int(token) for token in tokens]
        text = str(self.tokenizer.decode(ids, clean_up_tokenization_spaces=False))
        if "\ufffd" not in text:
            return text
        pieces = self.tokenizer.convert_ids_to_tokens(ids)
        return b"".join(map(self._bytes, ids, pieces)).decode(errors="backslashreplace")

    def starts(self, text: str) -> list[int] | None:
        """The character at which each of the text's tokens begins, if the tokenizer says."""
        if not getattr(self.tokenizer, "is_fast", False):
            return None
        (offsets,) = self._plain([text], "offset_mapping")
        return [start for start, _ in offsets]

    def _answers_after(
        self, prompts: Sequence[Prompt], answers: Sequence[str]
    ) -> Iterator[tuple[str, list[int | None]]]:
        """Each distinct ending, and the token that each answer adds to it if that is all."""
        endings = list(dict.fromkeys(like(text, text[-32:]) for text in self.texts(prompts)))
        suffixes = ["", *answers]
        apart = [self.apart(own) if is_separate(own) else [] for own in answers]
        fallbacks = [ids[0] if len(ids) == 1 else None for ids in apart]
        step = max(1, _TEXTS // len(suffixes))
        for start in range(0, len(endings), step):
            some = endings[start : start + step]
            encoded = self._plain([like(end, end + suffix) for end in some for suffix in suffixes])
            for index, ending in enumerate(some):
                base, *extended = encoded[index * len(suffixes) : (index + 1) * len(suffixes)]
                both = zip(extended, fallbacks, strict=True)
                yield ending, [ids[-1] if ids[:-1] == base else other for ids, other in both]

    def _bytes(self, token: int, piece: str | None) -> bytes:
        text = str(self.tokenizer.decode([token], clean_up_tokenization_spaces=False))
        if piece and "\ufffd" in text:
            if re.fullmatch("<0x[0-9A-F]{2}>", piece):  # SentencePiece's name for a byte.
                return bytes.fromhex(piece[3:5])
            if set(piece) <= _BYTES.keys():
                return bytes(map(_BYTES.__getitem__, piece))
        return text.encode()

    def _with_one_bos(self, ids: list[int]) -> list[int]:
        """These tokens with one BOS before them. A rendered chat often has its own written out."""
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

    def _plain(self, texts: Sequence[str], field: str = "input_ids") -> list[list[Any]]:
        usual = {"add_special_tokens": False, "verbose": False}
        usual["return_offsets_mapping"] = field == "offset_mapping"
        encoded = []
        with _settings_kept(self.tokenizer):
            for rendered, group in groupby(texts, lambda text: isinstance(text, Rendered)):
                alike, options = list(group), usual if rendered else usual | self._options
                for start in range(0, len(alike), _TEXTS):
                    encoded += self.tokenizer(alike[start : start + _TEXTS], **options)[field]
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
