"""CRUXEval's one data file, from the Hugging Face hub or its cache."""

from pathlib import Path

from huggingface_hub import hf_hub_download

from brewlens.core.errors import BrewlensError

DATASET, FILE = "cruxeval-org/cruxeval", "test.jsonl"


def fetch() -> Path:
    try:
        return Path(hf_hub_download(DATASET, FILE, repo_type="dataset"))
    except Exception as error:  # A proxy's refusal is no OSError.
        cause = " ".join(str(error).split())
        raise BrewlensError(
            f"Cannot download {FILE} of the data set {DATASET}. Check the network and any proxy "
            "(HTTPS_PROXY), or set cruxeval.data to a local copy. The cause: "
            f"{type(error).__name__}: {cause}"
        ) from error
