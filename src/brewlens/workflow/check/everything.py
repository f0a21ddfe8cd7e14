"""Every check, in the order of a run."""

from pathlib import Path

from huggingface_hub.constants import HF_HUB_CACHE

from brewlens.workflow.check.disk import check_disks, results_bytes
from brewlens.workflow.check.inputs import check_models, check_tasks
from brewlens.workflow.check.ledger import Ledger
from brewlens.workflow.check.plan import RunPlan
from brewlens.workflow.check.site import check_site


def check_everything(ledger: Ledger, plan: RunPlan, wait: float) -> None:
    config = plan.config
    assert config is not None
    ledger.say("ok      config")
    tasks = check_tasks(ledger, config)
    # The Snakefile stops at the first missing file, which its task has named by now.
    if plan.refusal and not any(known in plan.refusal for known in ledger.problems):
        ledger.fail("planning the jobs", plan.refusal)
    models = check_models(ledger, config, tasks, local=plan.slurm is None)

    folder = Path(config["output"])
    widths = {name: model.state_bytes for name, model in models.items()}
    needs = {folder: results_bytes(folder, widths, {t.name: rows.height for t, rows in tasks})}
    if missing := sum(model.size.missing for model in models.values()):
        needs[Path(HF_HUB_CACHE)] = missing
    check_disks(ledger, needs)

    if plan.slurm is not None:
        check_site(ledger, plan, {name: model.small_files for name, model in models.items()}, wait)
