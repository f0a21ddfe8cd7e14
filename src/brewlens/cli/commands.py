"""The `brewlens` command. It imports little, so that `--help` is instant."""

import argparse
import os
import sys
from functools import partial
from pathlib import Path

from brewlens import __version__
from brewlens.cli import patch, trace
from brewlens.cli.pipes import survive_closed_pipes
from brewlens.core.errors import BrewlensError
from brewlens.core.files import write_text
from brewlens.core.installation import workflow_root

SLURM_PROFILE = Path("profiles/slurm")
EDITABLE = ("config/*.*", "profiles/slurm/*.yaml", "resources/examples/*.*")


def init(folder: Path) -> None:
    """Copy what a user edits, laid out as in a checkout. Existing files are left as they are."""
    root = workflow_root()
    for source in sorted(path for pattern in EDITABLE for path in root.glob(pattern)):
        target = folder / source.relative_to(root)
        if target.exists():
            print(f"kept  {target}")
        else:
            write_text(source.read_text(encoding="utf-8"), target)
            print(f"wrote {target}")
    print(f"Edit {folder / 'config/config.yaml'}, then type `brewlens run` in {folder.resolve()}.")


def snakemake_command(options: list[str]) -> list[str]:
    """Snakemake on the brewlens workflow, with `--profile slurm` resolved to a folder."""
    root = workflow_root()
    # Snakemake looks for profiles neither under profiles/ nor beside the Snakefile.
    places = (Path("slurm"), SLURM_PROFILE, root / SLURM_PROFILE)
    resolved = str(next(place for place in places if (place / "config.yaml").is_file()))
    expanded = []
    for previous, option in zip(["", *options], options, strict=False):
        if (previous, option) == ("--profile", "slurm"):
            expanded.append(resolved)
        else:
            expanded.append(f"--profile={resolved}" if option == "--profile=slurm" else option)
    # A later --cores wins over this one, but --jobs or a profile would lose to it.
    decided = "SNAKEMAKE_PROFILE" in os.environ or any(
        option.startswith(("-j", "--jobs", "--profile", "--workflow-profile", "-e", "--executor"))
        for option in options
    )
    cores = [] if decided else ["--cores", "all"]
    snakefile = ["--snakefile", str(root / "Snakefile")]
    return [sys.executable, "-P", "-m", "snakemake", *cores, *snakefile, *expanded]


def check(command: list[str], wait: float) -> None:
    """Find what would make the Snakemake `command` fail. Heavy imports wait for the config."""
    from brewlens.workflow.check.ledger import Ledger
    from brewlens.workflow.check.plan import read_plan

    ledger, plan = Ledger(partial(print, flush=True)), read_plan(command)
    if plan.config is None:
        raise BrewlensError(f"{plan.refusal}\nThe other checks need the config.")

    from brewlens.workflow.check.everything import check_everything

    check_everything(ledger, plan, wait)
    if ledger.problems:
        raise BrewlensError(ledger.summary())
    print("No problem found.")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="brewlens",
        description="At which layer does a language model have the answer, and when can it use it?",
    )
    parser.add_argument("--version", action="version", version=f"brewlens {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    starter = commands.add_parser("init", help="write an editable config, with examples")
    starter.add_argument("folder", nargs="?", type=Path, default=Path(), help="default: here")
    commands.add_parser(
        "run",
        help="run the workflow here, as config/config.yaml says",
        usage="brewlens run [SNAKEMAKE OPTIONS]",
        description="Run the workflow on config/config.yaml and write report.html in its"
        " `output` folder, results by default.",
        epilog="Every option goes to Snakemake, such as --cores 4 (default: all), --dry-run, "
        "--configfile FILE, or --profile slurm, which runs config/paper.yaml on a cluster. "
        "Snakemake's own output goes to a file under .snakemake/log.",
    )
    checker = commands.add_parser(
        "check",
        help="find what would make a run fail",
        usage="brewlens check [--wait SECONDS] [SNAKEMAKE OPTIONS]",
        description="Find all that would make `brewlens run` fail with the same options: the "
        "config, the data, access to each model, tokenizers and answer tokens, and disk space. "
        "With --profile slurm, also the account and partitions and, through one short job, a "
        "node's GPU and its view of the cache. No weights are downloaded.",
        allow_abbrev=False,
    )
    checker.add_argument(
        "--wait",
        type=float,
        default=180,
        metavar="SECONDS",
        help="how long the short job may queue (default: 180)",
    )
    for name, module, purpose in (
        ("trace", trace, "follow one prompt through a model's layers"),
        ("patch", patch, "find the layer, token or head that carries two prompts' difference"),
    ):
        command = commands.add_parser(name, help=purpose)
        module.add_arguments(command)
        command.set_defaults(main=module.main)
    return parser


def main() -> None:
    survive_closed_pipes()
    arguments = sys.argv[1:]
    try:
        if arguments[:1] == ["run"] and not {"-h", "--help"} & set(arguments):
            from brewlens.cli import run  # Only this command draws progress.

            run.main(snakemake_command(arguments[1:]))
        elif arguments[:1] == ["check"]:
            given, options = _parser().parse_known_args(arguments)
            check(snakemake_command(options), given.wait)
        elif (given := _parser().parse_args(arguments)).command == "init":
            init(given.folder)
        else:
            given.main(given)
    except BrewlensError as error:
        sys.exit(f"brewlens: {error}")
