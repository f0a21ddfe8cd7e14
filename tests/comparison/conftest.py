from pathlib import Path

import pytest

from brewlens.report.paper.published import read_published


@pytest.fixture(scope="session")
def published():
    return read_published(Path(__file__).parents[2] / "resources" / "published_values.csv")
