# What applies to every rule, so the Snakefile includes it last: the site, and failures.

from brewlens.workflow.failures import FailedJob, explain


def apply_site():
    site = {f"slurm_{key}": config["cluster"][key] for key in ("account", "partition")}
    for declared in workflow.rules:
        for resource, value in site.items():
            if value is not None and resource not in declared.resources:
                declared.resources[resource] = value


apply_site()


onerror:
    failed = [
        FailedJob(job.name, job.wildcards_dict.get("model"), [Path(log) for log in job.log])
        for job in workflow.scheduler.failed
    ]
    print(explain(failed, REQUESTED), file=sys.stderr)
