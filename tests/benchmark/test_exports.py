"""Data as pandas, polars, the datasets library and Excel hand them over."""

import gzip
import json
import subprocess
import sys
import zipfile

import datasets
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from brewlens.core.errors import BrewlensError
from brewlens.data.files import excel, formats
from brewlens.data.pairs import read_pairs
from brewlens.data.reader import read_examples

ROWS = [
    {"id": f"00{n}", "prompt": f'  é = {n} / 1\n# It is "  ', "answer": n, "depth": n // 2}
    for n in range(4)
]
FRAME = pd.DataFrame(ROWS)
CLEAN = [row | {"answer": str(row["answer"])} for row in ROWS]


def dataset(rows=ROWS):
    return datasets.Dataset.from_list(rows)


def assert_clean(frame):
    assert frame.select(list(ROWS[0])).to_dicts() == CLEAN


IN_MEMORY = {
    "dicts": lambda: ROWS,
    "generator": lambda: iter(ROWS),
    "numpy values": lambda: [row | {"answer": np.float32(row["answer"])} for row in ROWS],
    "columns": lambda: {name: FRAME[name].to_numpy() for name in FRAME},
    "polars": lambda: pl.DataFrame(ROWS),
    "polars decimals": lambda: pl.DataFrame(ROWS).cast({"answer": pl.Decimal(9, 4)}),
    "lazy": lambda: pl.LazyFrame(ROWS),
    "pandas": lambda: FRAME,
    "pandas index": lambda: FRAME.set_index("id"),
    "pandas types": lambda: FRAME.astype({"answer": "category", "depth": "Int8"}).assign(
        note=pd.NA, when=pd.NaT
    ),
    "pandas text and label": lambda: FRAME.rename(columns={"prompt": "Text", "answer": "label"}),
    "Dataset": dataset,
    "formatted Dataset": lambda: dataset().with_format("numpy", columns=["answer"]),
    "streamed Dataset": lambda: dataset().to_iterable_dataset(),
    "DatasetDict of one": lambda: datasets.DatasetDict(train=dataset()),
}


@pytest.mark.parametrize("kind", IN_MEMORY)
def test_data_in_memory(kind):
    frame = read_examples(IN_MEMORY[kind]())
    assert_clean(frame)
    assert set(frame["split"]) == {None}


WRITERS = {
    **{
        f"{orient}.json": lambda path, orient=orient: FRAME.to_json(path, orient=orient)
        for orient in ("columns", "index", "split", "table", "records")
    },
    "by_columns.json": lambda path: path.write_text(json.dumps(FRAME.to_dict("list"))),
    "datasets.json": lambda path: dataset().to_json(path),
    "datasets.csv": lambda path: dataset().to_csv(path),
    "datasets.parquet": lambda path: dataset().to_parquet(path),
    "saved": lambda path: dataset().save_to_disk(path),
    "pandas.csv.gz": FRAME.to_csv,
    "pandas.JSON.GZ": FRAME.to_json,
    "pandas.xlsx": FRAME.to_excel,
    "offset.xlsx": lambda path: FRAME.to_excel(path, index=False, startrow=3, startcol=2),
}


@pytest.mark.parametrize("name", WRITERS)
def test_what_libraries_write(tmp_path, name, caplog):
    WRITERS[name](tmp_path / name)
    assert_clean(read_examples(tmp_path / name))
    assert not caplog.text


def test_memory_needs_neither_pandas_nor_datasets():
    code = (
        "import sys, brewlens; brewlens.read_examples([{'prompt': 'p', 'answer': 1}]);"
        "assert not {'pandas', 'datasets', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (FRAME.assign(answer=[0, 1, None, 3]), r"DataFrame, row 3 \(index 2\): `answer` is miss"),
        (FRAME.rename(columns={"depth": "Answer"}), "'answer' is there twice"),
        (FRAME.rename(columns={"prompt": "sentence"}), "`prompt` is missing.*`columns: "),
        (FRAME[:0], "has no examples"),
        (["p"], r"the list, row 1 \(index 0\): expected an object"),
        ({"prompt": ["p", "q"], "answer": [1]}, "differ in length"),
        ({"train": ROWS[:2], "test": [{"prompt": "p"}]}, r"the dict, test, row 1 .*`answer`"),
        ({"train": ROWS[:1], "test": ROWS[1:2], "hard": ROWS[2:]}, "'hard' .* is neither"),
        (
            [ROWS[0], ROWS[0] | {"id": "x", "answer": 1}],
            "row 2 .* two answers, '1' .* '0' .* row 1",
        ),
        (None, "holds no rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_in_memory(source, message):
    with pytest.raises(BrewlensError, match=message):
        read_examples(source)


def test_the_columns_setting(tmp_path):
    text = "Title\nQuestion;Answer;Gold;ID;Model\n1+1=;two, as;2;x;big\n1+2=;three;3;x;small"
    (tmp_path / "a.csv").write_text(text)
    columns = {"prompt": "question", "answer": "Gold", "id": None, "size": "model"}
    frame = read_examples(tmp_path / "a.csv", columns=columns, dimensions=["size"])
    assert frame["id", "prompt", "answer", "size"].rows() == [
        ("1", "1+1=", "2", "big"),
        ("2", "1+2=", "3", "small"),
    ]
    assert "model" not in frame
    with pytest.raises(BrewlensError, match="takes `group` from `topic`, which is not among"):
        read_examples(tmp_path / "a.csv", columns=columns | {"group": "topic"})


def test_text_does_not_fill_a_gap_in_the_prompts():
    rows = [{"prompt": "p", "text": "t", "answer": 1}, {"text": "u", "answer": 2}]
    assert read_examples(rows[:1])["prompt", "text"].rows() == [("p", "t")]
    with pytest.raises(BrewlensError, match=r"row 2 .*`prompt` is missing"):
        read_examples(rows)


@pytest.mark.parametrize("cells", [[True, False], [1, 0], [1.0, 0.0], ["TRUE", "false"]], ids=str)
@pytest.mark.parametrize(
    "answers", [["True", "False"], [1, 0], [True, False], ["yes", "no"]], ids=str
)
def test_truth_values(cells, answers):
    frame = pd.DataFrame({"prompt": ["p", "q"], "answer": cells})
    for listed in (answers, answers[::-1]):
        assert read_examples(frame, listed)["answer"].to_list() == list(map(str, answers))


def test_a_truth_value_is_no_digit_and_a_changed_reading_is_reported(caplog):
    with pytest.raises(BrewlensError, match="'True' is not in the answer set"):
        read_examples([{"prompt": "p", "answer": True}], range(10))
    read_examples([{"prompt": "p", "answer": 0}], ["True", "False"])
    assert "'0' is read as 'False'" in caplog.text


def test_class_labels_by_name_or_number(tmp_path):
    rows = dataset([{"text": "p", "label": 2}, {"text": "q", "label": 0}])
    rows = rows.cast_column("label", datasets.ClassLabel(names=["low", "mid", "high"]))
    rows.to_parquet(tmp_path / "a.parquet")
    for source in (rows, tmp_path / "a.parquet"):
        assert read_examples(source)["answer"].to_list() == ["high", "low"]
        assert read_examples(source, [0, 1, 2])["answer"].to_list() == ["2", "0"]
    with pytest.raises(BrewlensError, match="`answer` is missing"):
        read_examples(rows.map(lambda row: {"label": -1}))


def halves():
    restart = [row | {"id": n % 2} for n, row in enumerate(ROWS)]
    return {"train": restart[:2], "test": restart[2:]}


def as_files(pattern):
    def write(folder):
        for split, rows in halves().items():
            (file := folder / pattern.format(split)).parent.mkdir(exist_ok=True)
            pd.DataFrame(rows).to_csv(file)
        return folder

    return write


def as_dataset_dict(_=None):
    return datasets.DatasetDict({split: dataset(rows) for split, rows in halves().items()})


def as_saved(folder):
    as_dataset_dict().save_to_disk(folder)
    return folder


def as_sheets(folder):
    with pd.ExcelWriter(folder / "a.xlsx") as book:
        for split, rows in halves().items():
            pd.DataFrame(rows).to_excel(book, sheet_name=split.title())
    return folder / "a.xlsx"


def as_one_frame(_):
    return [row | {"split": split} for split, rows in halves().items() for row in rows]


@pytest.mark.parametrize(
    "make",
    [
        *map(as_files, ["{}.csv", "sums_{}.csv.gz", "{}-00000-of-00001.csv", "{}/sums.csv"]),
        *(as_dataset_dict, as_saved, as_sheets, as_one_frame),
    ],
)
def test_splits_whose_ids_restart(tmp_path, make, caplog):
    frame = read_examples(make(tmp_path)).sort("answer")
    assert frame["split"].to_list() == ["train", "train", "eval", "eval"]
    assert frame["id"].n_unique() == 4
    assert "source" not in frame
    assert not caplog.text


def test_a_folder_of_tasks_with_other_files(tmp_path, caplog):
    as_files("sums_{}.csv")(tmp_path)
    FRAME.to_csv(tmp_path / "other.csv")
    for name in ("notes.txt", "more.xls", ".DS_Store", "~$open.xlsx"):
        (tmp_path / name).touch()
    (tmp_path / "old").mkdir()
    assert set(read_examples(tmp_path, task="sums")["split"]) == {"train", "eval"}
    assert "skipped more.xls, notes.txt, old, which" in caplog.text
    assert set(read_examples(tmp_path, task="sums_test")["split"]) == {None}
    with pytest.raises(BrewlensError, match=r"other\.csv, row 2: 'other' .* is neither"):
        read_examples(tmp_path)


def test_a_copy_of_a_file_is_no_restart(tmp_path):
    for name in ("a.csv", "a copy.csv"):
        FRAME.to_csv(tmp_path / name)
    with pytest.raises(BrewlensError, match="duplicate id '000'"):
        read_examples(tmp_path)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_as_people_keep_it(tmp_path, caplog):
    data = [[], ["My set"], [], ["Prompt", None, "Answer", "Rate"], ["p", None, True, 0.5]]
    data += [[], ["a\r\nb", "aside", "None", 1]]
    path = workbook(tmp_path / "a.xlsx", Notes=[["About"]], Data=data)
    assert read_examples(path)["prompt", "answer", "rate"].rows() == [
        ("p", "True", "0.5"),
        ("a\nb", "None", "1"),
    ]
    assert "without the header: Notes." in caplog.text
    with pytest.raises(BrewlensError, match=r"a\.xlsx, Data, row 8: `answer` is missing"):
        read_examples(workbook(path, Data=[*data, ["q", None, "#N/A"]]))
    with pytest.raises(BrewlensError, match=r"needs a header row.*About"):
        read_examples(workbook(path, Notes=[["About"]]))
    with pytest.raises(BrewlensError, match="has no examples"):
        read_examples(workbook(path, Data=data[:4]))


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastexcel", None)
    with pytest.raises(BrewlensError, match="pip install fastexcel"):
        read_examples(workbook(tmp_path / "a.xlsx"))


def test_compressed_files_are_held_to_the_limits(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active["XFD1000"] = "stray"
    book.save(tmp_path / "stray.xlsx")
    with pytest.raises(BrewlensError, match="1,000 rows by 16,384 columns"):
        read_examples(tmp_path / "stray.xlsx")
    for module in (excel, formats):
        monkeypatch.setattr(module, "MAX_BYTES", 10**6)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"\n" * 2 * 10**6))
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("xl/sharedStrings.xml", " " * 2 * 10**6)
    for name in ("a.csv.gz", "a.xlsx"):
        with pytest.raises(BrewlensError, match=r"unpacks .* 1 MB"):
            read_examples(tmp_path / name)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress("prompt,answer\né,1".encode("cp1252")), "Save it again as UTF-8"),
        (gzip.compress(b"prompt,answer\np,1")[:-9], "not a readable gzip"),
        (b"prompt,answer\np,1", "not a readable gzip"),
    ],
    ids=["cp1252", "cut short", "not packed"],
)
def test_bad_gzip_files(tmp_path, content, message):
    (tmp_path / "a.csv.gz").write_bytes(content)
    with pytest.raises(BrewlensError, match=message):
        read_examples(tmp_path / "a.csv.gz")


PAIRS = [
    {"prompt": "A ", "answer": " Ann", "counterfactual": " B", "counterfactual_answer": "Bob "},
    {"prompt": "A ", "answer": "\n", "counterfactual": "C", "counterfactual_answer": " 7"},
]


@pytest.mark.parametrize("writer", [None, "csv", "json", "parquet", "excel"])
def test_pairs_keep_their_white_space(tmp_path, writer):
    pairs = PAIRS[:1] if writer == "excel" else PAIRS  # Its cells cannot hold white space alone.
    source = frame = pd.DataFrame(pairs)
    if writer:
        source = tmp_path / f"a.{writer.replace('excel', 'xlsx')}"
        getattr(frame, f"to_{writer}")(source)
    assert read_pairs(source).drop("where").to_dicts() == pairs


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"counterfactual": " "}, "`counterfactual` is missing"),
        ({"answer": ""}, "`answer` is missing"),
        ({"answer": 7, "counterfactual_answer": "7.0"}, "both answers are '7'"),
        ({"counterfactual_answer": {"a": 1}}, "`counterfactual_answer` must be text"),
    ],
)
def test_bad_pairs_are_named(change, message):
    with pytest.raises(BrewlensError, match=rf"row 2 \(index 1\): {message}"):
        read_pairs([PAIRS[0], PAIRS[1] | change])
