import fcntl

import pytest
from checkout import Checkout, tiny_config


@pytest.fixture(scope="session")
def finished(tmp_path_factory, worker_id):
    """A checkout after one whole run on two tiny models. Read it; change only `rerun`."""
    shared = tmp_path_factory.getbasetemp()
    if worker_id != "master":
        shared = shared.parent  # Parallel workers wait for one run, and do not each make their own.
    checkout = Checkout(shared / "finished")
    with (shared / "finished.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not checkout.folder.exists():
            Checkout.create(checkout.folder)
            checkout.add_model("first", "qwen2")
            checkout.add_model("second", "llama")
            checkout.configure(**tiny_config("first", "second"))
            checkout.snakemake("--cores", "2")
    assert (checkout.results / "report.html").exists(), "The shared run failed in another worker."
    return checkout


@pytest.fixture
def rerun(finished, tmp_path):
    """A copy of the finished checkout, results and all."""
    return finished.copy(tmp_path / "moved")


@pytest.fixture
def fresh(tmp_path):
    """A checkout as cloned."""
    return Checkout.create(tmp_path / "fresh")
