"""GPUs in the words of a SLURM site."""

from typing import Any

from brewlens.core.settings import ClusterSettings


def gpu_resources(site: ClusterSettings, count: int | None) -> dict[str, Any]:
    """The resources of a job with so many GPUs. `site` is the config's `cluster`."""
    wanted: dict[str, Any] = {"slurm_partition": site["partition"]}
    if count:
        wanted["slurm_partition"] = site["gpu_partition"] or site["partition"]
        wanted["nodes"] = 1  # Or two GPUs may be on two nodes.
        if site["gres"]:
            wanted["gres"] = ":".join(filter(None, ["gpu", site["gpu_type"], str(count)]))
        else:
            wanted |= {"gpu": count, "gpu_model": site["gpu_type"]}
    return {name: value for name, value in wanted.items() if value is not None}
