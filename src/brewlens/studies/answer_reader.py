"""The best of the read-outs, for a user's new prompts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from brewlens.analysis.stacking import Vote, fit_stack
from brewlens.core.chat_setting import ChatSetting, chat_of
from brewlens.core.grouping import codes
from brewlens.core.notebook import view
from brewlens.core.task import DIGITS, Task
from brewlens.data.cells import TEXT_COLUMNS
from brewlens.data.doubts import warn_of_unfair_answers
from brewlens.data.reader import read_table
from brewlens.data.rows import Source
from brewlens.data.spelling import plain
from brewlens.engine.model import Model
from brewlens.engine.text.chats import Prompt, warn_of_renderings
from brewlens.engine.text.task_texts import each_in_chat, prompts_of


@dataclass(frozen=True)
class AnswerReader:
    """A trained way to read a model's answer from its last layers, as `fit_readout` gives it."""

    _model: Model
    _task: Task
    _vote: Vote | None

    @property
    def helps(self) -> bool:
        """Did the read-out beat the model on held-out examples? If not, it is not used."""
        return self._vote is not None

    def predict(self, prompts: Sequence[Prompt]) -> list[str]:
        """An answer for each prompt, which is put into the chat that the examples were put into.

        No answer depends on the other prompts.
        """
        texts = each_in_chat(prompts, self._task.chat)
        logits = self._model.capture(texts, self._task.continuations).logit_lens
        chosen = self._vote.predict(logits) if self._vote else logits[:, -1].argmax(axis=1)
        return [self._task.answers[index] for index in chosen]

    def _repr_html_(self) -> str:
        if self.helps:
            return view("A read-out that beat the model on held-out examples. `predict` uses it.")
        return view(
            "No read-out clearly beat the model, so `predict` gives the model's own answer."
        )


def fit_readout(
    model: Model,
    examples: Source,
    answers: Sequence[str | int] = DIGITS,
    answer_prefix: str = "",
    *,
    chat: ChatSetting = None,
    columns: Mapping[str, str | None] | None = None,
) -> AnswerReader:
    """Learn from labelled examples how to read a model's answer from its last layers.

    The arguments after `model` are as for `brewlens.study`. This is the read-out `stacked` of the
    table `readouts`. Where it does not clearly beat the model on held-out examples, `predict`
    gives the model's own best answer.
    """
    table = read_table(examples, answers, (), None, columns)
    rows = table.rows.select(*TEXT_COLUMNS, *table.chats).filter(~table.rows["residual"])
    listed = tuple(str(plain(each)) for each in answers)
    task = Task("examples", "Examples", listed, answer_prefix, chat=table.chat(chat_of(chat)))
    warn_of_unfair_answers(task, rows)
    prompts = prompts_of(model.tokens, task, rows)
    warn_of_renderings(prompts)
    logits = model.capture(prompts, task.continuations).logit_lens
    groups = codes(rows["group"].fill_null(rows["prompt"]))
    return AnswerReader(model, task, fit_stack(logits, task.labels(rows["answer"]), groups))
