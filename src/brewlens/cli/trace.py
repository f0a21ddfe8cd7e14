"""`brewlens trace`. Heavy imports wait until the arguments have been checked."""

import argparse
import ast
import re
from functools import partial
from pathlib import Path

from brewlens.cli import options
from brewlens.core.errors import BrewlensError
from brewlens.core.files import read_text

#: Far beyond any context length, and still quick to parse.
MAX_PROGRAM_BYTES = 1_000_000
_PASSED_ON = (
    *("answer", "answers", "answer_prefix", "answer_suffix", "separate_answers"),
    *("question", "position", "tuned_lens"),
)
_ENDS_IN_QUESTION = re.compile(r'^# The value of .+ is "\s*\Z', re.MULTILINE)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = "Show what each layer of a model makes of one prompt."
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("program", nargs="?", type=Path, help="Python source; read, never run")
    source.add_argument("--prompt", help="the whole prompt, ending where the answer comes")
    source.add_argument("--messages", type=Path, metavar="FILE", help="a chat, as a JSON list")
    add = parser.add_argument
    add("--position", type=_position, default=-1, help="the token to read: an index, or its text")
    add("--var", help="the variable to ask for (default: the last one the program assigns)")
    add("--question", help="the CSD target (default: the prompt's last line)")
    add("--answer", help="the true answer: gives its rank, and with --probes the outcome")
    add("--answers", type=_listed, metavar="A,B,...", help="the answer set, also as JSON; or open")
    add("--answer-prefix", metavar="TEXT", help="text that starts each answer's token, often ' '")
    add("--answer-suffix", metavar="TEXT", help="text that closes each answer, such as '.'")
    add(
        "--separate-answers",
        action="store_const",
        const=True,
        help="never join an answer and the prompt's end in one token",
    )
    add("--tuned-lens", type=Path, metavar="FILE", help="a tuned lens's .safetensors")
    add("--probes", type=Path, metavar="FOLDER", help="a finished run's results/lenses/MODEL/TASK")
    options.add_output_options(parser, "trajectory")
    options.add_chat_options(parser)
    options.add_model_options(
        parser, "a Hugging Face id or a folder (default: the model of --probes)"
    )


def main(args: argparse.Namespace) -> None:
    if args.model is None and args.probes is None:
        raise BrewlensError("Name a model with --model, or a finished run with --probes.")
    options.check_plot(args.plot)
    if args.var and args.program is None:
        raise BrewlensError("--var goes with a program file. A --prompt holds its own question.")
    prompt = _prompt(args)

    from brewlens.cli.trace_view import show
    from brewlens.engine.loading.load import load
    from brewlens.studies.finished_run import FinishedRun
    from brewlens.studies.prompt_trace import trace

    run = FinishedRun(args.probes) if args.probes else None
    name, loading = args.model, options.model_options(args)
    if run and name in (None, run.model["id"]):
        name, loading = run.model["id"], run.load_options() | loading
    asked = {key: vars(args)[key] for key in _PASSED_ON}
    model = load(name, **loading)
    traced = trace(model, prompt, probes=run, chat=options.chat_setting(args), **asked)
    # The digits are only a guess at the answer set, unless the prompt or the model bears it out.
    guessed = args.answers is None and not run
    digits_fit = args.program or traced.answer is not None or traced.output in traced.answers
    by_answer = not traced.open and bool(digits_fit or not guessed)
    table = partial(show, traced, by_answer=by_answer, by_token=guessed or traced.open)
    options.write_outputs(args, table, traced.to_json, partial(traced.figure, tokens=not by_answer))


def _prompt(args: argparse.Namespace) -> str | list[dict[str, str]]:
    if args.messages:
        from brewlens.data.messages import parse_messages

        return parse_messages(_read_small(args.messages), str(args.messages))
    return args.prompt if args.program is None else program_prompt(args.program, args.var)


def _read_small(path: Path) -> str:
    if path.is_file() and path.stat().st_size > MAX_PROGRAM_BYTES:
        raise BrewlensError(f"{path} is over {MAX_PROGRAM_BYTES:,} bytes. Trace a part of it.")
    return read_text(path)


def program_prompt(path: Path, variable: str | None) -> str:
    """The program and a question, as in Appendix C.7. A file may end in its own question."""
    from brewlens.benchmark.protocol import Program

    code = _read_small(path).rstrip()
    if own := _ENDS_IN_QUESTION.search(code):
        if variable is None:
            return code
        code = code[: own.start()].rstrip()
    return Program(code, variable or _last_assigned(code, path), answer="").prompt


def _last_assigned(code: str, path: Path) -> str:
    try:
        statements = ast.parse(code, path.name).body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise BrewlensError(
            f"{path} does not parse as Python ({error}). Name the variable with --var."
        ) from error
    for statement in reversed(statements):
        match statement:
            case (
                ast.Assign(targets=[ast.Name(id=name), *_])
                | ast.AugAssign(target=ast.Name(id=name))
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr())
            ):
                return name
    raise BrewlensError(f"{path} assigns no variable at its top level. Name one with --var.")


def _listed(text: str) -> list[str] | str:
    from brewlens.data.literals import parse_list

    if text == "open":
        return text
    return (text.startswith("[") and parse_list(text)) or [part.strip() for part in text.split(",")]


def _position(text: str) -> int | str:
    return int(text) if re.fullmatch(r"-?[0-9]+", text) else text
