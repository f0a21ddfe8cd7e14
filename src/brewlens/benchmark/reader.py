"""The one reader of users' examples. It parses; it never runs anything."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from brewlens.benchmark.data_files import MAX_BYTES, SPLITS, data_files
from brewlens.benchmark.examples import last_line
from brewlens.benchmark.formats import Record, column_name, is_blank, read_records
from brewlens.core.errors import BrewlensError
from brewlens.core.task import DIGITS

MAX_ROWS = 200_000
MAX_COLUMNS = 200
MAX_PROMPT_CHARACTERS = 100_000

_TEXT_COLUMNS = ("id", "prompt", "answer", "question", "split", "group", "code", "result_var")
_WHOLE_NUMBER = re.compile(r"\+?(-?(?:0|[1-9][0-9]{0,17}))(?:[.,]0{1,2}|\.)?")
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def read_examples(
    path: str | Path,
    answers: Sequence[str | int] | None = None,
    *,
    dimensions: Sequence[str] = (),
    task: str | None = None,
) -> pl.DataFrame:
    """Read a CSV, TSV, JSON, JSON Lines or Parquet file, or a folder of them.

    Every answer must be among `answers`. Without them, a file with numbers for answers is held to
    the ten digits, and a file of words is taken as it is. Every row must fill the columns named in
    `dimensions`. In a folder, `train/` and `eval/` give the split and `task` picks files by name.

    Returns id, prompt, answer, question, split, group, code, result_var (text), residual (bool),
    and then the file's other columns: integers where all are whole numbers, otherwise text.
    """
    records = list(_records(Path(path).expanduser(), task))
    if not records:
        raise BrewlensError(f"{path} has no examples.")
    columns = list(dict.fromkeys(name for record in records for name in record.cells))
    if len(columns) > MAX_COLUMNS:
        raise BrewlensError(f"{path} has {len(columns):,} columns; the limit is {MAX_COLUMNS}.")
    # An optional column that is used at all is needed in every row.
    used = [name for name in ("id", "split") if any(name in cells for _, cells in records)]
    for name in ["prompt", "answer", *used, *map(column_name, dimensions)]:
        for where, cells in records:
            if name not in cells:
                raise BrewlensError(f"{where}: `{name}` is missing; it has {', '.join(cells)}.")

    given = list(dict.fromkeys(_whole(cells["answer"]) for _, cells in records))
    if answers is None:
        answers = DIGITS if any(re.fullmatch(r"[-+.,\d]*\d", text) for text in given) else given
    allowed = dict.fromkeys(map(str, answers))
    for number, record in enumerate(records, start=1):
        _complete(record, number, allowed)
    _check_across_rows(records)

    def column(name: str) -> list[Any]:
        return [cells.get(name) for _, cells in records]

    known = [pl.Series(name, column(name), pl.String) for name in _TEXT_COLUMNS]
    known.append(pl.Series("residual", column("residual"), pl.Boolean))
    others = [name for name in columns if name not in (*_TEXT_COLUMNS, "residual")]
    return pl.DataFrame([*known, *(_typed(name, column(name)) for name in others)])


def _records(path: Path, task: str | None) -> Iterator[Record]:
    """Rows whose cells are all text, without the blank ones."""
    files = data_files(path, task)
    several = len({file.stem for file in files}) > 1
    rows = characters = 0
    for file, split in files.items():
        for where, raw in read_records(file):
            cells = {name: _text(v, name, where) for name, v in raw.items() if not is_blank(v)}
            if split and SPLITS.get(cells.setdefault("split", split).strip().lower()) != split:
                raise BrewlensError(f"{where}: its split '{cells['split']}' is not its folder's.")
            if several:
                cells.setdefault("source", file.stem)
            rows, characters = rows + 1, characters + sum(map(len, cells.values()))
            if rows > MAX_ROWS or characters > MAX_BYTES:
                raise BrewlensError(
                    f"{where} is past the limit of {MAX_ROWS:,} examples and {MAX_BYTES:,} "
                    "characters. Take a part of the data."
                )
            yield Record(where, cells)


def _text(value: object, name: str, where: str) -> str:
    if isinstance(value, list | dict | bytes) and name in _TEXT_COLUMNS:
        raise BrewlensError(f"{where}: `{name}` must be text or a number, not {value!r:.40}.")
    if isinstance(value, list | dict):
        return json.dumps(value, default=str)
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    if re.search("[\0\ud800-\udfff]", text):
        raise BrewlensError(f"{where}: `{name}` holds a NUL or half of a surrogate pair.")
    return text.replace("\r\n", "\n")


def _whole(text: str) -> str:
    """`7`, ` 7 `, `7.0` and `7,0` are one value. `7.000` could be thousands, and is left alone."""
    number = _WHOLE_NUMBER.fullmatch(text.strip())
    return number[1] if number else text.strip()


def _complete(record: Record, number: int, answers: dict[str, None]) -> None:
    """Check one row, spell its cells the standard way, and fill in the defaults."""
    where, cells = record
    if len(cells["prompt"]) > MAX_PROMPT_CHARACTERS:
        raise BrewlensError(f"{where}: the prompt has over {MAX_PROMPT_CHARACTERS:,} characters.")
    cells["id"] = cells.get("id", str(number)).strip()
    cells.setdefault("question", last_line(cells["prompt"]))
    if "group" in cells:
        cells["group"] = cells["group"].strip()
    if "split" in cells:
        cells["split"] = _choice(record, "split", SPLITS)
    cells["residual"] = "residual" in cells and _choice(record, "residual", _TRUTH)

    answer = _match(cells["answer"], answers)
    if cells["residual"] and (answer is not None or cells.get("split") == "eval"):
        raise BrewlensError(
            f"{where}: a residual row only trains probes, so it needs an answer outside the answer "
            "set and cannot be in the eval split."
        )
    if not cells["residual"] and answer is None:
        raise BrewlensError(
            f"{where}: the answer {cells['answer']!r:.40} is not in the answer set "
            f"({', '.join(answers)}). Correct it, or list your own `answers`."
        )
    cells["answer"] = answer or _whole(cells["answer"])


def _match(text: str, answers: dict[str, None]) -> str | None:
    for spelling in (text.strip(), _whole(text)):
        if spelling in answers:
            return spelling
    # Spreadsheets turn True into TRUE.
    alike = [answer for answer in answers if answer.lower() == text.strip().lower()]
    return alike[0] if len(alike) == 1 else None


def _choice(record: Record, name: str, meanings: dict[str, Any]) -> Any:
    text = record.cells[name]
    if (word := _whole(text).lower()) not in meanings:
        raise BrewlensError(
            f"{record.where}: `{name}` is {text!r:.40}; write one of {', '.join(meanings)}."
        )
    return meanings[word]


def _check_across_rows(records: list[Record]) -> None:
    by_id: dict[str, Record] = {}
    by_prompt: dict[str, Record] = {}
    for record in records:
        where, cells = record
        if (first := by_id.setdefault(cells["id"], record)) is not record:
            raise BrewlensError(
                f"{where}: duplicate id '{cells['id']}', first used at {first.where}."
            )
        first = by_prompt.setdefault(cells["prompt"], record)
        if first.cells.get("split") != cells.get("split"):
            raise BrewlensError(
                f"{where}: this prompt is in both splits (also at {first.where}), so a probe "
                "would be scored on what it was trained on. Remove one."
            )


def _typed(name: str, cells: list[str | None]) -> pl.Series:
    if all(_WHOLE_NUMBER.fullmatch(text.strip()) for text in cells if text):
        return pl.Series(name, [text and int(_whole(text)) for text in cells], pl.Int64)
    return pl.Series(name, [text and _whole(text) for text in cells], pl.String)
