"""`brewlens check`. Heavy imports wait until the config has been read."""

import argparse
from functools import partial

from brewlens.core.errors import BrewlensError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "brewlens check [--wait SECONDS] [SNAKEMAKE OPTIONS]"
    parser.description = (
        "Find all that would make `brewlens run` fail with the same options: the config, the "
        "data, access to each model, tokenizers and answer tokens, and disk space. With --profile "
        "slurm, also the account and partitions and, through one short job, a node's GPU and its "
        "view of the cache. No weights are downloaded."
    )
    parser.add_argument(
        "--wait",
        type=float,
        default=180,
        metavar="SECONDS",
        help="how long the short job may queue (default: 180)",
    )


def main(snakemake_command: list[str], wait: float) -> None:
    from brewlens.workflow.check.ledger import Ledger
    from brewlens.workflow.check.plan import read_plan

    ledger, plan = Ledger(partial(print, flush=True)), read_plan(snakemake_command)
    if plan.config is None:
        raise BrewlensError(f"{plan.refusal}\nThe other checks need the config.")

    from brewlens.workflow.check.everything import check_everything

    check_everything(ledger, plan, wait)
    if ledger.problems:
        raise BrewlensError(ledger.summary())
    print("No problem found.")
