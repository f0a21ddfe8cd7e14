"""`brewlens.probe`: against hooks and scikit-learn, and on a model that was wired by hand."""

from functools import cache
from itertools import permutations
from string import ascii_letters

import numpy as np
import polars as pl
import pytest
import torch
from hooks import hooked_logits, hooked_states
from legibility import assert_printable
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tiny import CHAT_TEMPLATE, tiny_module, tiny_tokenizer

import brewlens
from brewlens import BrewlensError
from brewlens.engine import roles
from brewlens.engine.edits import Edit

TOKENIZER = tiny_tokenizer(CHAT_TEMPLATE)
encode = TOKENIZER.encode
COUNTRIES = ["North", "East", "South", "West"]
TEMPLATES = ["#{}:", "+#{}+:"]


def cities(templates=TEMPLATES, letters=ascii_letters[:48]):
    """A letter is a city, with a country that fixes the answer, and a colour that does not."""
    return [
        {
            "prompt": template.format(city),
            "answer": str(index % 4),
            "start": "#",
            "city": city,
            "group": city,
            "country": COUNTRIES[index % 4],
            "colour": index // 4 % 2,
        }
        for city in letters
        for index in [ascii_letters.index(city)]
        for template in templates
    ]


@cache
def wired(known=4):
    """A city's embedding holds its country and colour. Layer 1 copies the country to later tokens.

    The answer is the country's number if that is below `known`, and otherwise 9.
    """
    module = tiny_module(layers=3, tie_word_embeddings=False, num_key_value_heads=4)
    for name, weight in module.requires_grad_(False).named_parameters():
        weight.fill_("norm" in name)
    embedding, head = module.model.embed_tokens.weight, module.lm_head.weight
    embedding[:, 16:] = 0.1 * torch.randn(400, 16)
    embedding[:, 15], head[encode("9"), 15] = 1, 0.1
    for index, city in enumerate(ascii_letters):
        embedding[encode(city) * 2, [index % 4, 4 + index // 4 % 2]] = 1
    attention = module.model.layers[1].self_attn
    attention.v_proj.weight[:4, :4] = attention.o_proj.weight[8:12, :4] = torch.eye(4)
    head[encode("0123")[:known], range(8, 8 + known)] = 1
    return brewlens.load(module, tokenizer=TOKENIZER)


def verdicts(found, claim):
    return dict(found.findings.filter(claim=claim)["role", "verdict"].rows())


@pytest.fixture(scope="module")
def country():
    test = cities(["++#{}::"], ascii_letters[48:])
    return brewlens.probe(wired(), cities(), "country", ["start", "city", "last"], test)


def test_a_variable_is_readable_where_it_is_and_used_until_it_has_been_copied(country):
    assert country.findings["claim"].to_list() == ["readable"] * 3
    assert country.intervene(max_rows=48) is country
    table = country.table
    assert table["role", "layer"].rows() == [
        (role, layer) for role in ("start", "city", "last") for layer in range(3)
    ]
    assert (table["accuracy"] == 1).to_list() == [0, 0, 0, 1, 1, 1, 0, 1, 1]
    assert (table["transfer"] == 1).to_list() == [0, 0, 0, 1, 1, 1, 0, 1, 1]
    assert table["followed"].to_list() == [0, 0, 0, 1, 0, 0, 0, 1, 1]
    assert table.select(pl.max_horizontal("text", "shuffled", "transfer_text").max()).item() < 0.45
    assert table["third_class"].max() == table["unedited"].max() == 0
    assert (table["low"] <= table["accuracy"]).all()
    assert (table["accuracy"] <= table["high"]).all()
    assert 0.7 < table["low"].max() < 1
    for claim in ("readable", "used"):
        found = verdicts(country, claim)
        assert found["city"] == found["last"] == "supported" != found["start"]
    used = country.findings.filter(claim="used")
    assert used["n"].to_list() == [48] * 3
    assert used["sentence"].str.contains("write the answer itself").to_list() == [0, 0, 1]


def test_the_figure_draws_the_table(country):
    panel, rows = country.figure().axes[1], country.table.filter(role="city")
    assert panel.get_title().startswith("At city\nreadable: yes")
    drawn = {line.get_label(): line.get_ydata() for line in panel.lines}
    np.testing.assert_allclose(drawn["Probe is right"], 100 * rows["accuracy"])
    best = np.maximum(rows["text"], rows["shuffled"])
    np.testing.assert_allclose(drawn["Probe is right: best control"], 100 * best)
    assert_printable(country.figure)


def test_a_variable_that_is_there_and_unused_is_only_readable():
    rows = cities()
    for row in rows:
        row["counterfactual_colour"] = 1 - row["colour"]
        row["counterfactual_answer"] = (int(row["answer"]) + 1) % 4
    found = brewlens.probe(wired(), rows, "colour", "city", layers=[0]).intervene()
    assert found.findings["verdict"][0] == "supported" != found.findings["verdict"][1]
    assert found.table["followed", "opposite"].row(0) == (0, 0)


def test_damage_that_happens_to_give_the_target_is_no_use():
    """The model knows one country. A move to any other gives 9, which is the twin's answer."""
    rows = cities()
    for row in rows[::8] + rows[1::8]:
        row |= {"counterfactual_country": "East", "counterfactual_answer": "9"}
    found = brewlens.probe(wired(1), rows, "country", "city", layers=[0]).intervene()
    assert found.table["followed", "third_class", "unedited"].row(0) == (1, 1, 0)
    assert found.table["random"].item() < 0.5
    assert verdicts(found, "used")["city"] != "supported"


@pytest.mark.parametrize("drawn_for", ["rows", "cities", "cities, without groups", "most are one"])
def test_random_labels_support_nothing(drawn_for):
    rng, rows = np.random.default_rng(list(drawn_for.encode())), cities()
    chances = [0.8, 0.1, 0.1] if drawn_for == "most are one" else None
    labels = rng.choice(3, len(rows), p=chances)
    for number, row in enumerate(rows):
        row["drawn"] = labels[number // 2 if "cities" in drawn_for else number]
        row |= {"counterfactual_drawn": rng.integers(3), "counterfactual_answer": rng.integers(4)}
        if "without" in drawn_for:
            del row["group"]
    found = brewlens.probe(wired(), rows, "drawn", ["city", "last"], layers=[0, 2]).intervene(30)
    assert found.findings.height == 4
    assert "supported" not in found.findings["verdict"]
    if "without" in drawn_for:  # A wider probe would remember a city seen once, so a control does.
        assert found.table["text"].min() > 0.6


def test_the_text_control_reads_up_to_the_role_and_no_further():
    rows = [
        {"prompt": f"{n}# {word} :", "start": "#", "word": word}
        for n in range(20)
        for word in ("yes", "no")
    ]
    found = brewlens.probe(plain(), rows, "word", ["start", "word"], layers=[1])
    before, at = found.table.to_dicts()
    assert max(before["text"], before["accuracy"]) < 0.6
    assert at["text"] == 1 >= at["accuracy"] > 0.9
    assert "supported" not in found.findings["verdict"]


def test_the_text_control_does_not_know_where_the_other_roles_are():
    """Knowing which of two digits is the role's would give the label away at every later token."""
    rows = [
        {"prompt": f"{a} {b} :", "digit": f"{own} ", "value": own}
        for a, b in permutations(range(5), 2)
        for own in (a, b)
    ]
    found = brewlens.probe(plain(), rows, "value", ["digit", "last"], layers=[0])
    at_digit, at_last = found.table["text"]
    assert at_digit == 1
    assert at_last < 0.7


def test_a_probe_cannot_read_later_text_from_rounding(monkeypatch):
    """Batches are formed by length, and rounding, made larger here, differs between batches."""
    engine = plain().engine
    exact = engine.states_at

    def rounded(prompts, *rest):
        return [states * (1 + 1e-6 * len(prompts[0])) for states in exact(prompts, *rest)]

    monkeypatch.setattr(engine, "states_at", rounded)
    monkeypatch.setattr(plain().batcher, "tokens", 1)
    rows = [{"prompt": f"#{n}", "start": "#", "digits": len(str(n))} for n in range(90, 110)]
    found = brewlens.probe(plain(), rows, "digits", "start", layers=[0])
    assert found.table["accuracy"].item() <= 0.5


@cache
def plain(engine="fast"):
    return brewlens.load(tiny_module(layers=3), tokenizer=TOKENIZER, engine=engine)


@pytest.mark.parametrize("engine", ["fast", "nnsight"])
def test_probes_and_moves_are_those_of_hooks_and_scikit_learn(engine):
    rng, module, layers = np.random.default_rng(0), tiny_module(layers=3), [0, 2]
    rows = [
        {
            "prompt": f"{rng.integers(300)}#{piece}=",
            "piece": f"#{piece}",
            "kind": "abc"[n % 3],
            "counterfactual_kind": "bca"[n % 3],
            "control_kind": "cab"[n % 3],
            # They share their first token, and are told apart by the second.
            "answer": f"1{n % 2}",
            "counterfactual_answer": f"1{2 + n % 4}",
            "group": n // 6,
        }
        for n in range(18)
        for piece in [f"{rng.integers(30)}{'xyz'[n % 3]}"]
    ]
    found = brewlens.probe(
        plain(engine), rows[:12], "kind", ["piece", "last"], rows[12:], layers=layers
    )
    trials = found.intervene().trials.sort("row", "layer")
    ids, kind = [encode(row["prompt"]) for row in rows], np.arange(18) % 3
    part, hit_any = np.arange(18) // 6, set()
    for role, back in (("piece", 2), ("last", 1)):
        states = np.array([hooked_states(module, own, position=-back) for own in ids])
        for layer in layers:
            own = trials.filter(role=role, layer=layer)

            def right(train, asked, features=states[:, layer]):
                fitted = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-6))
                fitted.fit(features[train], kind[train])
                return list(fitted.predict(features[asked]) == kind[asked])

            read, moved = (own.filter(test=test) for test in ("readable", "used"))
            expected = right(part == 1, part == 0) + right(part == 0, part == 1)
            assert read.filter(arm="probe")["hit"].to_list() == expected
            transfer = own.filter(test="transfer", arm="probe")["hit"].to_list()
            assert transfer == right(part < 2, part == 2)
            for n, (arm, step) in ((n, x) for n in range(12) for x in STEPS.items()):
                other_fold = states[part == 1 - part[n], layer]
                change = other_fold[(n + step) % 3 :: 3].mean(0) - other_fold[n % 3 :: 3].mean(0)
                edit = Edit(layer, "add", change, position=-back - 1)
                logits = hooked_logits(module, ids[n] + encode("1"), [edit])[encode("012345")]
                hit = moved.filter(arm=arm, row=n)["hit"].item()
                assert hit == (logits.argmax() == 2 + n % 4)
                hit_any.add(hit)
    assert hit_any == {False, True}
    for sentence, layer in found.findings["sentence", "layer"].rows():
        assert layer in layers
        assert f"at layer {layer:.0f}" in sentence


STEPS = {"followed": 1, "third_class": 2}


def test_files_chats_splits_and_a_label_called_label(tmp_path):
    frame = pl.DataFrame(cities()).select(
        text="prompt", label="country", City="city", split=pl.Series(["train"] * 64 + ["test"] * 32)
    )
    frame.write_csv(tmp_path / "cities.csv")
    rows = frame.with_columns(City="#" + pl.col("City"))
    for source, chat in ((tmp_path / "cities.csv", None), (rows, True)):
        found = brewlens.probe(wired(), source, "label", "City", layers=[0], chat=chat)
        assert found.findings["role", "n", "rate"].row(0) == ("City", 32, 100)


def test_a_label_that_says_nothing_of_the_answer_cannot_be_moved(caplog):
    found = brewlens.probe(wired(), cities(), "colour", "city", layers=[0]).intervene()
    used = found.findings.row(1, named=True)
    assert used["verdict"] == "cannot_tell"
    assert "does not fix the answer" in used["sentence"] and "does not fix" in caplog.text  # noqa: PT018
    assert "`counterfactual_colour`" in used["next_step"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"city": "?"}, {}, r"row 2 .*`city` is '\?', which does not occur"),
        ({"city": "+"}, {}, r"row 2 .*occurs twice"),
        ({"city": None}, {}, r"row 2 .*role `city` has no text"),
        ({"country": None}, {}, r"row 2 .*label `country` is missing"),
        ({"group": None}, {}, r"row 2 .*`group` is missing"),
        ({"answer": None}, {}, r"row 2 .*`answer` is missing, and `intervene` needs it"),
        ({}, {"label": "start"}, r"row 1 .*`start` is '#', and a probe needs two classes"),
        ({}, {"label": "city"}, r"no training row has the same `city`.*in several groups"),
        ({}, {"label": ["country"]}, "name of one column"),
        ({}, {"label": "where"}, "uses the column name"),
        ({}, {"columns": {"group": "start"}, "roles": "last"}, "are one `group`"),
        ({}, {"test": [{"prompt": "#a:", "city": "a", "country": "X"}]}, "'X' .*by their text"),
        ({}, {"layers": [3]}, "layers 0 to 2"),
        ({}, {"folds": 1}, "folds is 1"),
    ],
)
def test_bad_input_names_the_row_and_the_fix(change, options, message):
    rows = cities(letters="abcdefgh")
    rows[1] |= change
    asked = {"label": "country", "roles": ["city"], "layers": [0]} | options
    with pytest.raises(BrewlensError, match=message):
        brewlens.probe(wired(), rows, **asked).intervene()


def test_states_past_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr(roles, "MAX_STATE_BYTES", 1000)
    with pytest.raises(BrewlensError, match="96 rows at 1 roles and 3 layers"):
        brewlens.probe(wired(), cities(), "country")
