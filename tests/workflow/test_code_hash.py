"""Only an edit that can change a result changes a rule's hash."""

import pytest

from brewlens.workflow.fingerprint import code_hash

CODE = '''"""A module."""


class Scale:
    """A class."""

    def apply(self, x, *, by=0):
        """A method."""
        return f"{x * 2:>{by}} é", [], None  # Twice.
'''


@pytest.fixture
def hashed(tmp_path):
    def of(text):
        path = tmp_path / f"script{len(list(tmp_path.iterdir()))}.py"
        path.write_text(text, encoding="utf-8")
        return code_hash(path)

    return of


def test_every_version_of_python_gives_this_hash(hashed):
    assert hashed(CODE) == "c5fbba576227bbf7"


@pytest.mark.parametrize(
    ("old", "new"),
    [("A module.", "Other."), ('"""A method."""', ""), ("Twice", "x2"), (", []", ", \\\n([])")],
)
def test_comments_docstrings_and_layout_do_not_count(hashed, old, new):
    assert hashed(CODE.replace(old, new)) == hashed(CODE)


@pytest.mark.parametrize(
    ("old", "new"),
    [("2", "2.0"), ("=0", "=False"), ("=0", ""), ("*, ", ""), ("[]", "()"), ("None", "'None'")],
)
def test_code_counts(hashed, old, new):
    assert hashed(CODE.replace(old, new)) != hashed(CODE)


def test_a_docstring_counts_where_the_code_reads_it(hashed):
    reading = CODE + "PROMPT = Scale.__doc__\n"
    assert hashed(reading.replace("A class.", "Other.")) != hashed(reading)
