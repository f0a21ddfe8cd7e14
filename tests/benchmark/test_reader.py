import csv
import io
import json
from pathlib import Path

import polars as pl
import pytest

import brewlens
from brewlens.core.errors import BrewlensError
from brewlens.data import rows
from brewlens.data.files import finding
from brewlens.data.reader import read_examples

ROWS = [
    {"id": "a", "prompt": 'def f(x, y):\n    return x; y\n# It is "', "answer": 7, "depth": 1},
    {"id": "007", "prompt": "  café\u2028 = ", "answer": 0, "depth": 2},
]


def delimited(rows=ROWS, header=None, **options):
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n", **options)
    writer.writerows([header or rows[0], *(row.values() for row in rows)])
    return text.getvalue()


def answered(spell):
    return [row | {"answer": spell(row["answer"])} for row in ROWS]


def saved(folder, name, content):
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


NESTED = [{k: row[k] for k in ("id", "prompt", "answer")} | {"metadata": row} for row in ROWS]
AS_PEOPLE_SAVE_THEM = {
    "clean.csv": delimited(),
    "bom.csv": "\ufeff" + delimited(),
    "semicolons.csv": delimited(answered(lambda n: f"{n},0"), delimiter=";"),
    "tabs.TSV": delimited(delimiter="\t"),
    "windows.csv": delimited().replace("\n", "\r\n"),
    "headers.csv": delimited(header=["ID", " Prompt ", " ANSWER", " Depth "]),
    "title.csv": 'My "prompt, answer" set;;\n\n' + delimited(delimiter=";"),
    "empty_rows.csv": "\n" + delimited().replace("\n007", "\n\n,,,\n007") + ",,,\n\n",
    "floats.csv": delimited(answered(float), quoting=csv.QUOTE_ALL),
    "index.csv": delimited([{"": i} | row for i, row in enumerate(ROWS)]),
    "joined.csv": delimited(ROWS[:1]) + delimited(ROWS[1:]),
    "padded.csv": delimited(quoting=csv.QUOTE_NONNUMERIC, delimiter="|").replace("|", ", "),
    "clean.json": json.dumps(ROWS),
    "list.jsonl": json.dumps(ROWS, indent=1),
    "wrapped.json": "\ufeff" + json.dumps({"version": 1, "data": answered(str)}),
    "metadata.json": json.dumps(NESTED),
    "windows.json": json.dumps(ROWS).replace("\\n", "\\r\\n"),
    "lines.jsonl": "\r\n\r\n".join(json.dumps(row, ensure_ascii=False) for row in answered(float)),
}


def assert_is_the_clean_table(frame):
    expected = [row | {"answer": str(row["answer"])} for row in ROWS]
    assert frame.select(list(ROWS[0])).to_dicts() == expected
    assert frame["question"].to_list() == ['# It is "', ROWS[1]["prompt"]]


@pytest.mark.parametrize("name", AS_PEOPLE_SAVE_THEM)
def test_files_as_people_save_them(tmp_path, name):
    path = saved(tmp_path, name, AS_PEOPLE_SAVE_THEM[name])
    assert_is_the_clean_table(brewlens.read_examples(str(path)))


@pytest.mark.parametrize("rows", [answered(float), NESTED])
def test_parquet_from_another_program(tmp_path, rows):
    pl.DataFrame(rows).write_parquet(tmp_path / "a.parquet")
    assert_is_the_clean_table(read_examples(tmp_path / "a.parquet"))


def test_spaces_after_separators_are_not_part_of_a_prompt(tmp_path):
    path = saved(tmp_path, "a.csv", 'id, prompt, answer\na, 1+1=, 2\nb, " 1, 2,", 3\n')
    assert read_examples(path)["prompt"].to_list() == ["1+1=", " 1, 2,"]


def test_characters_that_only_look_usual_are_kept_and_reported(caplog):
    prompts = ["é =", "e\u0301 =", "x\xa0="]
    frame = read_examples([{"prompt": prompt, "answer": 1} for prompt in prompts])
    assert frame["prompt"].to_list() == prompts
    assert "2 of the prompts, the first at the list, row 2" in caplog.text


def test_optional_columns(tmp_path):
    text = "prompt,answer,question,split,group,residual\np,1,q,Test,g,\nr,12.0,,TRAIN,,true\n"
    frame = read_examples(saved(tmp_path, "a.csv", text))
    assert frame.select("id", "answer", "question", "split", "group", "residual").rows() == [
        ("1", "1", "q", "eval", "g", False),
        ("2", "12", "r", "train", None, True),
    ]


def test_answers_that_are_not_digits(tmp_path):
    words = saved(tmp_path, "a.csv", "prompt,answer\np,TRUE\nq, False\nr,None\n")
    assert read_examples(words)["answer"].to_list() == ["TRUE", "False", "None"]
    own = ["True", "False", "None"]
    assert read_examples(words, own)["answer"].to_list() == own
    booleans = saved(tmp_path, "a.json", '[{"prompt": "p", "answer": false}]')
    assert read_examples(booleans, own)["answer"].to_list() == ["False"]
    with pytest.raises(BrewlensError, match="row 4: the answer 'None'"):
        read_examples(words, own[:2])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,prompt,answer\nx,p,1\nx,q,2", "row 3: duplicate id 'x', first .* row 2"),
        ("a.csv", 'Title\nprompt,answer\n"p\np",1\nq,', r"row 4 \(line 5\): `answer` is missing"),
        ("a.csv", "id,prompt,answer\nx,p,1\n,q,2", "row 3: `id` is missing"),
        ("a.csv", "prompt,answer\np,12", "row 2: the answer '12' is not in"),
        ("a.csv", "prompt,answer\np,7.5", "row 2: the answer '7.5' is not in"),
        ("a.csv", "prompt,answer\np,7.000", "row 2: the answer '7.000' is not in"),
        ("a.csv", "prompt,answer\np,1\nq,seven", "row 3: the answer 'seven' is not in"),
        ("a.csv", "prompt,answer,split\np,1,train\np,1,eval", "row 3: .* both splits .* row 2"),
        ("a.csv", "prompt,answer,split\np,1,holdout", "row 2: `split` is 'holdout'"),
        ("a.csv", "prompt,answer,split\np,1,eval\nq,1,", "row 3: `split` is missing"),
        ("a.csv", "prompt,answer,residual\np,1,yes", "row 2: a residual row"),
        ("a.csv", "prompt,answer\nf(1, 2),3", "row 2: 3 cells under 2 headers"),
        ("a.csv", 'prompt,answer\n"p,1\nq,2', "row 2: .*must be closed"),
        ("a.csv", "prompt,answer,Answer\np,1,2", "'answer' is there twice"),
        ("a.csv", "sentence,gold\np,1", "needs a header row.*`columns: "),
        ("a.csv", "prompt,answer\n", "no examples"),
        ("a.csv", "prompt,answer\né,1".encode("utf-16"), "not UTF-8"),
        ("a.json", '[{"prompt": "p", "answer": 1, "answer": 2}]', "'answer' is there twice"),
        ("a.json", '[{"prompt": ["p"], "answer": 1}]', "row 1: `prompt` must be text"),
        ("a.json", '[{"prompt": "\\ud800", "answer": 1}]', "row 1: .*surrogate"),
        ("a.json", '[["p", 1]]', "row 1: expected an object"),
        ("a.json", '{"prompt": {"0": "p"}}', "one list of objects"),
        ("a.json", "[" * 100_000, "not valid JSON"),
        ("a.jsonl", '{"prompt": "p", "answer": 1}\n{"prompt"', "row 2 is not valid JSON"),
        ("a.jsonl", '{"prompt": "p", "answer": NaN}', "row 1: `answer` is missing"),
        ("a.jsonl", json.dumps({"prompt": "p" * 100_001, "answer": 1}), "row 1: the prompt has"),
        ("a.parquet", "PAR1", "not a readable Parquet"),
        ("a.xlsx", "", "not a readable Excel"),
        ("a.ods", "", "must end in one of"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_refusals_name_the_file_and_row(tmp_path, name, content, message):
    path = saved(tmp_path, name, content)
    with pytest.raises(BrewlensError, match=message) as refusal:
        read_examples(path)
    assert str(path) in str(refusal.value)


def test_a_folder_gives_the_split(tmp_path):
    for name, prompt in {"train/a.csv": "p", "test/a.csv": "q", "train/b.csv": "r"}.items():
        saved(tmp_path, name, f"prompt,answer\n{prompt},1")
    assert read_examples(tmp_path, task="a").select("prompt", "split").rows() == [
        ("q", "eval"),
        ("p", "train"),
    ]
    assert read_examples(tmp_path)["source"].to_list() == ["a", "a", "b"]
    with pytest.raises(BrewlensError, match="only for a, b"):
        read_examples(tmp_path, task="c")
    saved(tmp_path, "train/b.csv", "prompt,answer,split\nr,1,eval")
    with pytest.raises(BrewlensError, match="not its folder's"):
        read_examples(tmp_path)


def test_limits(tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as sparse:
        sparse.truncate(finding.MAX_BYTES + 1)
    with pytest.raises(BrewlensError, match="limit is 100 MB"):
        read_examples(Path(sparse.name))
    monkeypatch.setattr(rows, "MAX_ROWS", 1)
    with pytest.raises(BrewlensError, match=r"row 3 .* past the limit"):
        read_examples(saved(tmp_path, "a.csv", delimited()))
