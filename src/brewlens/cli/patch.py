"""`brewlens patch`. Heavy imports wait until the arguments have been checked."""

import argparse
import json
import re
from dataclasses import asdict
from functools import partial
from typing import Any

from brewlens.cli import options
from brewlens.core.errors import BrewlensError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Show which layer, token, head or neuron carries the difference between two prompts: run "
        "the counterfactual with one site at a time set to its value on the prompt."
    )
    add = parser.add_argument_group("pair").add_argument
    add("--prompt", required=True, help="ending where the answer comes")
    add("--answer", nargs="+", help="as the model writes it, often after a space; several: a set")
    add("--counterfactual", required=True, help="the prompt with one cause changed")
    add("--counterfactual-answer", nargs="+", metavar="ANSWER")
    add(
        "--role",
        nargs="+",
        action="append",
        default=[],
        metavar=("NAME", "TEXT"),
        help="patch at the last token of TEXT, or of a second TEXT in the counterfactual; the "
        "role last takes none; may be repeated",
    )
    add(
        "--separate-answers",
        action="store_true",
        help="never join an answer and the prompt's end in one token",
    )
    add = parser.add_argument
    add("--site", choices=["block", "attention", "mlp", "head", "neuron"], default="block")
    add("--positions", choices=["last", "each", "all"], help="default: each; for heads, last")
    add("--layers", type=_layers, nargs="+", metavar="L", help="only these, such as 0 4 8-11")
    add("--metric", choices=["logit_diff", "prob_diff", "kl"], default="logit_diff")
    add("--direct", action="store_true", help="hold all later attention and MLP outputs")
    add("--direction", choices=["restore", "corrupt"], default="restore")
    add("--receivers", type=_receiver, nargs="+", metavar="L.H.q", help="patch only these paths")
    add("--pattern", type=_head, metavar="L.H", help="show where this head looks instead")
    options.add_output_options(parser, "picture")
    options.add_chat_options(parser)
    options.add_model_options(parser, "a Hugging Face id or a folder", required=True)


def main(args: argparse.Namespace) -> None:
    options.check_plot(args.plot)
    pair, roles = _pair(args)

    from brewlens.cli.patch_view import show_map, show_patterns
    from brewlens.core.chat_setting import chat_of
    from brewlens.engine.loading.load import load
    from brewlens.engine.text.task_texts import in_chat
    from brewlens.studies.patch_pictures import attention_pattern, patch_map

    model = load(args.model, **options.model_options(args))
    chat = options.chat_setting(args)
    if args.pattern:
        texts = [in_chat(text, None, chat_of(chat)) for text in (args.prompt, args.counterfactual)]
        patterns = [attention_pattern(model, text, *args.pattern) for text in texts]
        fields = [asdict(pattern) for pattern in patterns]
        numbers = partial(json.dumps, fields, default=lambda array: array.tolist())
        options.write_outputs(args, partial(show_patterns, *patterns), numbers, patterns[0].figure)
    else:
        asked = args.site, args.positions, args.direct, args.direction, args.receivers, chat
        found = patch_map(
            model,
            [pair],
            *asked,
            roles=roles or None,
            layers=args.layers and [layer for run in args.layers for layer in run],
            metric=args.metric,
            separate_answers=args.separate_answers,
        )
        options.write_outputs(
            args, partial(show_map, found), found.effects.write_json, found.figure
        )


def _pair(args: argparse.Namespace) -> tuple[dict[str, Any], list[str]]:
    """The row that `patch` would read, and the names of its roles."""
    pair: dict[str, Any] = {"prompt": args.prompt, "counterfactual": args.counterfactual}
    for name in ("answer", "counterfactual_answer"):
        if texts := vars(args)[name]:
            pair[name] = texts if len(texts) > 1 else texts[0]
        elif args.metric != "kl" and not args.pattern:
            flag = name.replace("_", "-")
            raise BrewlensError(f"--{flag} is missing. Give it, or use --metric kl.")
    for name, *texts in args.role:
        if name in pair or len(texts) not in ((0,) if name == "last" else (1, 2)):
            raise BrewlensError(
                f"Cannot read --role {' '.join([name, *texts])}. Give a new name, a piece of the "
                "prompt and, if it differs, that of the counterfactual, as in --role subject "
                "France Italy; or just --role last."
            )
        pair |= zip((name, f"counterfactual_{name}"), texts, strict=False)
    return pair, [name for name, *_ in args.role]


def _layers(text: str) -> range:
    if not (found := re.fullmatch(r"(\d{1,4})(?:-(\d{1,4}))?", text)) or not (
        layers := range(int(found[1]), int(found[2] or found[1]) + 1)
    ):
        raise argparse.ArgumentTypeError(f"{text!r} is not a layer, or a range such as 8-11")
    return layers


def _head(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"(\d+)\.(\d+)", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a layer and a head, such as 9.6")
    return int(found[1]), int(found[2])


def _receiver(text: str) -> tuple[int, int, str]:
    if not (found := re.fullmatch(r"(\d+)\.(\d+)\.([qkv])", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a head and q, k or v, such as 9.6.q")
    return int(found[1]), int(found[2]), found[3]
