"""What the user wrote is in a chat's rendering, unchanged and on any day, or the call says why."""

import datetime
import json
from functools import cache

import pytest
import yaml
from tiny import tiny_module, tiny_tokenizer

import brewlens
from brewlens import BrewlensError
from brewlens.cli import main
from brewlens.core.chat_setting import chat_of
from brewlens.core.config import validated
from brewlens.core.installation import SCHEMAS
from brewlens.core.task import Chat
from brewlens.engine.text.task_texts import in_chat

TRIMS = "m.content | trim"
PARTS = "m.content | selectattr('type', 'eq', 'text') | map(attribute='text') | join"
OPENS = "{{ '</think>' if enable_thinking is false else '<think>' }}"
LEAVES = "{{ '<think></think>' if enable_thinking is false }}"


def template(content="m.content", messages="messages", before="", opening=""):
    turns = f"{{% for m in {messages} %}}<{{{{ m.role }}}}>{{{{ {content} }}}}|{{% endfor %}}"
    return f"{before}{turns}{{% if add_generation_prompt %}}<assistant>{opening}{{% endif %}}"


@cache
def loaded():
    return brewlens.load(tiny_module(layers=2), tokenizer=tiny_tokenizer())


def model_with(source):
    loaded().tokenizer.chat_template = source
    return loaded()


def rendered(source, text="x?", **chat):
    return model_with(source).tokens.texts([in_chat(text, None, chat_of(chat or True))])[0]


@pytest.mark.parametrize("content", ["m.content", TRIMS, PARTS, f"({PARTS}) | trim"])
@pytest.mark.parametrize("reply", ["x is ", "  x =\n\n", " ", "x"])
def test_a_started_reply_is_kept_to_the_character(content, reply, caplog):
    found = rendered(template(content), system="Be brief.", reply=reply)
    assert found == f"<system>Be brief.|<user>x?|<assistant>{reply}"
    assert not caplog.text


def test_a_trimmed_or_rewritten_message_is_warned_of_once(caplog):
    chats = [[{"role": "user", "content": f"  x = {n}"}] for n in range(3)]
    model_with(template(TRIMS)).capture(chats)
    (warning,) = caplog.messages
    assert "trims the white space around the user message '  x = 0'" in warning
    rendered(template("m.content | replace('/x', '')"), system="Be /x brief.")
    assert "rewrites the system message" in caplog.text


@pytest.mark.parametrize(
    ("messages", "dropped"),
    [("messages if m.role != 'system'", "system message 'user'"), ("messages[:1]", "user message")],
)
def test_a_dropped_message_is_refused_even_if_its_text_occurs_elsewhere(messages, dropped):
    with pytest.raises(BrewlensError, match=f"drops the {dropped}"):
        rendered(template(messages=messages), system="user")


@pytest.mark.parametrize("form", ["%d %b %Y", "%Y-%m-%d", "On %A, %B %-d at %H:%M"])
def test_the_date_is_a_setting_with_a_constant_default(form):
    source = template(before=f"\n{{{{ strftime_now('{form}') }}}}")
    for day, chat in [((2024, 7, 26), {}), ((2031, 1, 2), {"date": datetime.date(2031, 1, 2)})]:
        expected = datetime.date(*day).strftime(form)
        assert rendered(source, **chat) == f"\n{expected}<user>x?|<assistant>"


def test_the_config_takes_a_date_and_variables():
    chat = yaml.safe_load("{date: 2031-01-02, enable_thinking: 'false', effort: low}")
    entries = [{"name": "a", "path": "a", "chat": chat}, {"name": "b", "path": "b", "chat": {}}]
    generators = [{"name": "c", "function": "c.py:draw", "chat": chat}]
    config = {"models": [{"name": "m", "id": "m"}], "datasets": entries, "generators": generators}
    config = json.loads(json.dumps(validated(config, SCHEMAS)))
    given = Chat(date="2031-01-02", variables={"enable_thinking": False, "effort": "low"})
    found = [chat_of(entry["chat"]) for entry in config["datasets"] + config["generators"]]
    assert found == [given, Chat(), given]


@pytest.mark.parametrize(
    ("chat", "message"),
    [
        ({"sytem": "Hi"}, "'sytem', which .* never reads. .* system, reply, date, enable_thinking"),
        ({"role": "x"}, "'role', which"),
        ({"messages": []}, "'messages', which"),
        ({"date": "2/1/2031"}, "YYYY-MM-DD"),
        ({"reply": 7}, "are text"),
    ],
)
def test_bad_chat_settings_are_refused(chat, message):
    source = template(opening="{% generation %}" + OPENS + "{% endgeneration %}")
    with pytest.raises(BrewlensError, match=message):
        rendered(source, **chat)


@pytest.mark.parametrize("opening", [OPENS, LEAVES])
def test_a_model_that_thinks_first_is_warned_of_until_it_is_switched_off(opening, caplog):
    model = model_with(template(opening=opening))
    off = {"enable_thinking": False, "system": "Use <think> tags."}
    assert brewlens.trace(model, "x=1\nx?", chat=off).prompt.endswith("</think>")
    assert "thinks" not in caplog.text
    pair = {"prompt": "1", "answer": 1, "counterfactual": "2", "counterfactual_answer": 2}
    brewlens.trace(model, "x=1\nx?", chat=True)
    brewlens.patch(model, [pair, pair], "block", chat=True)
    assert caplog.text.count("Set `chat: {enable_thinking: false}`") == 2


def test_a_readout_trains_and_predicts_in_the_template(monkeypatch):
    model, seen = model_with(template()), []
    capture = model.capture

    def spy(prompts, answers):
        seen.extend(model.tokens.texts(prompts))
        return capture(prompts, answers)

    monkeypatch.setattr(model, "capture", spy)
    chats = [[{"role": "user", "content": f"x={n}"}] for n in range(10)]
    rows = [{"messages": chat, "answer": n} for n, chat in enumerate(chats)]
    brewlens.fit_readout(model, rows, chat={"reply": "x="}).predict([chats[3], "x=4"])
    assert seen == [f"<user>x={n}|<assistant>x=" for n in [*range(10), 3, 4]]


def test_the_terminal_passes_the_date_and_variables(tmp_path, capsys, monkeypatch):
    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["brewlens", *arguments])
        main()

    source = template(before="{{ strftime_now('%Y') }}", opening=OPENS)
    model_with(source).tokenizer.save_pretrained(tmp_path)
    loaded().module.save_pretrained(tmp_path)
    flags = ["--model", str(tmp_path), "--prompt", "1", "--json", "-", "--date", "2031-01-02"]
    flags += ["--template-variable", "enable_thinking=false"]
    run("trace", *flags)
    assert json.loads(capsys.readouterr().out)["prompt"] == "2031<user>1|<assistant></think>"
    run("patch", *flags, "--answer=1", "--counterfactual=2", "--counterfactual-answer=2")
    tokens = [row["token"] for row in json.loads(capsys.readouterr().out) if row["layer"] == 0]
    assert "".join(tokens) == "2031<user>1|<assistant></think>"
