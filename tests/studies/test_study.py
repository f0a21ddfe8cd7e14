"""A study in memory, saved and opened again, on a tiny random model."""

import json
import logging
import pydoc
import re
import shutil
import subprocess
import sys
from pathlib import Path

import chromium
import matplotlib as mpl
import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal
from tiny import tiny_module, tiny_tokenizer

import brewlens
from brewlens import BrewlensError
from brewlens.figures import theme
from brewlens.studies import saving

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"
QUICK = {
    "statistics": {"resamples": 100, "permutations": 20},
    "causal": {"max_samples": 4, "max_controls": 2, "patching": {"max_samples": 4}},
    "convergence": {"epochs": 2},
}
WORDS = {"answers": ["True", "False"], "answer_prefix": " "}


def rows(separator="\n", n=60):
    return [
        {"prompt": f"x = {i}{separator}<b>x</b> is even:", "answer": i % 2 == 0, "big": i > 9}
        for i in range(n)
    ]


def loaded(seed=0):
    return brewlens.load(tiny_module(seed=seed), tokenizer=tiny_tokenizer())


@pytest.fixture(scope="module")
def model():
    return loaded()


@pytest.fixture(scope="module")
def study(model):
    return brewlens.study(model, pd.DataFrame(rows()), **WORDS, **QUICK)


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    whole = brewlens.study(model, rows(), dimensions=["big"], **WORDS, **QUICK).intervene()
    return whole, whole.save(tmp_path_factory.mktemp("saved") / "study")


def test_outputs_and_onsets_are_those_of_plain_passes(study):
    module, tokenizer = tiny_module(), tiny_tokenizer()
    answers = [tokenizer.encode(answer)[0] for answer in (" True", " False")]
    target = torch.tensor([tokenizer.encode("<b>x</b> is even:")])
    states = []
    for row, found in list(zip(rows(), study.outcomes.to_dicts(), strict=True))[::6]:
        states.clear()
        hooks = [
            block.register_forward_hook(lambda _, __, out: states.append(out[0, -1]))
            for block in module.model.layers
        ]
        with torch.no_grad():
            logits = module(torch.tensor([tokenizer.encode(row["prompt"])])).logits[0, -1]
            for hook in hooks:
                hook.remove()
            clean, right = module(target).logits[0, -1, answers], []
            for block, state in zip(module.model.layers, states, strict=True):

                def patched(_, __, out, state=state):
                    out[0, -1] = state

                with block.register_forward_hook(patched):
                    lead = module(target).logits[0, -1, answers] - clean
                right.append(bool(lead[0] > lead[1]) == row["answer"])
        assert found["answer"] == str(row["answer"])
        assert found["answer_output"] == str(bool(logits[answers[0]] > logits[answers[1]]))
        assert found["csd_onset"] == (right.index(True) if any(right) else None)


def test_shares_are_counted_from_the_outcomes(study):
    brewing = study.outcomes.filter(pl.col("outcome") != "no_brewing")["outcome"]
    shares = study.table("outcome_shares").filter(task="examples", metric="overprocessed_pct")
    assert shares["n"].item() == len(brewing)
    assert shares["value"].item() == pytest.approx(100 * (brewing == "overprocessed").mean())


def test_a_study_writes_no_file_and_finds_its_answers(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = brewlens.study(model, iter(rows(n=20)), answer_prefix=" ", **QUICK)
    assert set(found.outcomes["answer"]) == {"True", "False"}
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"probes": {"C": 1}}, "did you mean 'probe'"),
        ({"probe": {"C": -1}}, "probe.C"),
        ({"output": "here"}, "workflow only"),
        ({"models": [{"name": "llamaforcausallm", "dtype": "float16"}]}, "brewlens.load"),
        ({"causal": {"models": ["other"]}}, "'other' is not among the models"),
        ({"evaluation": {"folds": 19}}, "too few samples"),
    ],
)
def test_bad_settings_are_named_before_the_model_runs(model, settings, message, monkeypatch):
    monkeypatch.setattr(model, "capture", None)
    with pytest.raises(BrewlensError, match=message):
        brewlens.study(model, rows(n=12), **WORDS, **settings)


def test_unknown_names_say_what_to_do(study):
    with pytest.raises(BrewlensError, match="Did you mean 'onsets'"):
        study.table("onset")
    for ask in (lambda: study.table("patching_jump"), lambda: study.figure("interventions")):
        with pytest.raises(BrewlensError, match=r"intervene\(\)"):
            ask()
    with pytest.raises(BrewlensError, match="not of 'other'"):
        study.figure(model="other")


def test_figures_leave_the_users_style_alone(study):
    with mpl.rc_context({"axes.spines.top": True, "text.parse_math": True}):
        before = dict(mpl.rcParams)
        assert study.figure()._repr_png_().startswith(b"\x89PNG")
        assert dict(mpl.rcParams) == before


def test_a_notebook_shows_the_summary_and_a_working_explorer(study, tmp_path):
    page = tmp_path / "notebook.html"
    page.write_text(f"<meta charset=utf-8>{study._repr_html_()}{study.explorer()._repr_html_()}")
    with chromium.launched() as browser:
        tab, errors = browser.new_page(offline=True), []
        tab.on("pageerror", errors.append)
        tab.goto(page.as_uri())
        assert tab.evaluate("document.images[0].naturalWidth") > 300
        explorer = tab.frame_locator("iframe")
        explorer.locator("#samples [role=option]").nth(1).click()
        assert explorer.locator("#prompt").text_content() == rows()[1]["prompt"]
    assert not errors


def test_a_saved_study_opens_whole(saved):
    whole, folder = saved
    opened = brewlens.open_study(folder)
    assert {"patching_jump", "rewrite_summary", "handover_summary", "findings"} <= set(whole.tables)
    assert (opened.tables, opened.figures) == (whole.tables, whole.figures)
    for name in whole.tables:
        assert_frame_equal(opened.table(name), whole.table(name), check_exact=True)
        assert (folder / f"tables/{name}.csv").is_file()
    left_out = set(whole.figures) - {path.stem for path in folder.glob("figures/**/*.png")}
    assert "handover" in left_out  # These examples have no twins.
    assert all(theme.is_empty(whole.figure(name)) for name in left_out)
    linked = re.findall(r'href="(figures/[^"]+)"', (folder / "summary.html").read_text())
    assert linked
    assert [link for link in linked if not (folder / link).is_file()] == []
    assert json.loads((folder / "config.json").read_text())["datasets"][0]["answer_prefix"] == " "


def test_trace_takes_a_saved_studys_probes(saved, model):
    whole, folder = saved
    row = whole.outcomes.row(3, named=True)
    probes = folder / "lenses" / whole.models[0] / "examples"
    traced = brewlens.trace(model, rows()[3]["prompt"], answer=row["answer"], probes=probes)
    assert (traced.fpcl, traced.outcome) == (row["fpcl"], row["outcome"])


def test_saving_replaces_nothing_unasked(saved, tmp_path):
    whole, folder = saved
    with pytest.raises(BrewlensError, match="overwrite=True"):
        whole.save(folder)
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(BrewlensError, match="other than a study"):
        whole.save(tmp_path, overwrite=True)
    with pytest.raises(BrewlensError, match="no finished run"):
        brewlens.open_study(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_saving_over_a_study_replaces_all_of_it_and_nothing_else(saved, tmp_path, monkeypatch):
    whole, folder = saved
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "study"))
    Path("records/files.txt").unlink()  # As the last release saved it.
    Path("figures/another").mkdir()
    Path("figures/another/lens_accuracy.png").write_text("of a model that has left")
    mine = [Path("notes.md"), Path("tables/mine.csv"), Path("kept/outcomes.parquet")]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        shutil.copy("outcomes.parquet", path)
    monkeypatch.setattr(saving, "FIGURES", {"lens_accuracy": saving.FIGURES["lens_accuracy"]})
    whole.save(".", overwrite=True)
    assert all(path.is_file() for path in mine)
    assert [path.name for path in Path("figures").iterdir()] == whole.models
    assert brewlens.open_study(".").findings.equals(whole.findings)

    copy = brewlens.open_study(".").save(tmp_path / "copy")
    assert not any((copy / path).exists() for path in mine)
    whole.outcomes.write_parquet(tmp_path / "outcomes.parquet")
    with pytest.raises(BrewlensError, match="other than a study"):
        whole.save(tmp_path, overwrite=True)


def test_interventions_need_the_weights_that_were_studied(saved, model):
    whole, folder = saved
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    opened = brewlens.open_study(folder)
    with pytest.raises(BrewlensError, match="Pass the model"):
        opened.intervene()
    with pytest.raises(BrewlensError, match="not those that the study ran with"):
        opened.intervene(loaded(seed=1))
    assert opened.intervene(model).table("patching_flips").equals(whole.table("patching_flips"))
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*")} == before


def test_format_1_opens():
    opened = brewlens.open_study(FORMAT_1)
    stored = pl.read_parquet(FORMAT_1 / "outcomes.parquet")
    assert opened.outcomes.select(stored.columns).equals(stored)
    shares = pl.read_parquet(FORMAT_1 / "tables/outcome_shares.parquet")
    assert opened.table("outcome_shares").equals(shares)


def test_what_format_1_lacks_is_computed_without_torch(tmp_path):
    folder = shutil.copytree(FORMAT_1, tmp_path / "results")
    # The fixture keeps the lenses of one model and task only.
    shutil.copy(folder / "outcomes/first/loop.parquet", folder / "outcomes.parquet")
    program = (
        "import sys, brewlens; study = brewlens.open_study(sys.argv[1]); "
        "study._repr_html_(); study.explorer(); [study.table(name) for name in study.tables]; "
        "print(study.table('onsets').filter(task='loop', metric='fpcl_mean')['value'].item()); "
        "assert 'torch' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", program, folder], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    expected = pl.read_parquet(folder / "outcomes.parquet")["fpcl"].mean()
    assert float(done.stdout) == pytest.approx(expected)


def test_prompts_that_are_their_own_target_get_no_outcome(model, caplog):
    with caplog.at_level(logging.WARNING):
        found = brewlens.study(model, rows(" "), **WORDS, **QUICK).intervene()
    assert "`question`" in caplog.text
    assert "`question`" in found.explorer().html
    for column in ("outcome", "fjc", "csd_onset", "tail_confidence"):
        assert found.outcomes[column].count() == 0
    assert found.outcomes["fpcl"].count() > 0
    tables = {name: found.table(name) for name in found.tables}
    shares = tables["outcome_shares"].filter(pl.col("metric") != "accuracy_pct")
    assert (shares["n"].max(), shares["value"].count()) == (0, 0)
    assert tables["lens_accuracy"]["csd"].count() == tables["detection_auc"].height == 0
    assert tables["lens_accuracy"]["probe"].null_count() == 0
    assert "whole prompt" in found.figure("outcome_flows").axes[0].texts[0].get_text()


def test_only_such_prompts_are_left_out(model):
    found = brewlens.study(model, rows()[:40] + rows(" ")[40:], **WORDS, **QUICK)
    np.testing.assert_array_equal(found.outcomes["outcome"].is_null(), np.arange(60) >= 40)
    shares = found.table("outcome_shares").filter(task="examples")
    assert shares.filter(metric="no_brewing_pct")["n"].item() == 40
    assert shares.filter(metric="accuracy_pct")["n"].item() == 60
    assert found.table("detection_accuracy")["n"].max() == 40


def test_dir_and_help_show_the_public_names():
    assert {"load", "study", "open_study", "trace"} <= set(dir(brewlens))
    assert not {"import_module", "Any", "engine"} & set(dir(brewlens))
    text = pydoc.render_doc(brewlens, renderer=pydoc.plaintext)
    assert all(f"{name}(" in text for name in brewlens.__all__ if name != "ALL")
