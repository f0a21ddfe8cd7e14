"""What the commands that run a model have in common."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from brewlens.core.errors import BrewlensError
from brewlens.core.files import atomic, write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PLOT_FORMATS = (".png", ".pdf", ".svg")


def add_model_options(
    parser: argparse.ArgumentParser, model_help: str, required: bool = False
) -> None:
    add = parser.add_argument_group("model").add_argument
    add("--model", required=required, help=model_help)
    add("--revision", help="a branch, tag or commit")
    add("--tokenizer", help="a Hugging Face id or a folder (default: the model's own)")
    add("--special-tokens", help="read <|im_start|> and the like as tokens (default) or as text")
    add("--dtype", default="auto", help="auto, float32, bfloat16 or float16")
    add("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    add("--engine", default="auto", help="auto, fast or nnsight")
    add("--allow-pickle", action="store_true", help="read .bin weights")
    add("--trust-remote-code", action="store_true", help="run code that comes with the model")


def model_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments of `load`, less those that were not given and have no default."""
    names = "revision tokenizer special_tokens dtype device engine allow_pickle trust_remote_code"
    return {name: vars(args)[name] for name in names.split() if vars(args)[name] is not None}


def add_chat_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("chat", "Each of these implies --chat.").add_argument
    add("--chat", action="store_const", const=True, help="use the model's chat template")
    add("--system", metavar="TEXT", help="a system prompt")
    add("--reply", metavar="TEXT", help="the start of the assistant's reply")
    add("--date", metavar="YYYY-MM-DD", help="the day that the template prints as today")
    add(
        "--template-variable",
        type=_variable,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="such as enable_thinking=false; may be repeated",
    )


def chat_setting(args: argparse.Namespace) -> dict[str, Any] | bool | None:
    """The argument `chat` that the flags amount to, or None if there is none of them."""
    given = {key: vars(args)[key] for key in ("system", "reply", "date")}
    texts = {key: text for key, text in given.items() if text is not None}
    return dict(args.template_variable) | texts or args.chat


def _variable(text: str) -> tuple[str, Any]:
    name, sign, value = text.partition("=")
    if not (name and sign):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE, as enable_thinking=false is")
    try:
        return name, json.loads(value)
    except ValueError:  # A word, such as high.
        return name, value


def add_output_options(parser: argparse.ArgumentParser, plotted: str) -> None:
    add = parser.add_argument
    add("--plot", type=Path, metavar="FILE", help=f"save the {plotted} as .png, .pdf or .svg")
    add("--json", metavar="FILE", help="save every number; - prints them in place of the table")


def check_plot(path: Path | None) -> None:
    if path and path.suffix.lower() not in _PLOT_FORMATS:
        raise BrewlensError(f"--plot {path} must end in one of {', '.join(_PLOT_FORMATS)}.")


def write_outputs(
    args: argparse.Namespace,
    show: Callable[[], None],
    numbers: Callable[[], str],
    figure: Callable[[], "Figure"],
) -> None:
    """Print the table, and save the numbers and the figure where --json and --plot say."""
    if args.json == "-":
        print(numbers())
    else:
        show()
        if args.json:
            write_text(numbers() + "\n", Path(args.json))
    if args.plot:
        drawn = figure()
        with atomic(args.plot) as scratch:
            drawn.savefig(scratch, format=args.plot.suffix[1:].lower(), dpi=150)
