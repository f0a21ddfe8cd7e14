"""The tutorial runs as it stands, and finds the published circuit in the real GPT-2."""

import re
from contextlib import chdir
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text(encoding="utf-8")
NUMBER = r"(−?\d\.\d\d)"


def test_the_indirect_object_circuit_is_recovered(tmp_path):
    found = {}
    with chdir(tmp_path):
        exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)), found)
    assert found["movers"] == [(9, 9), (9, 6), (10, 0)]
    assert found["negative_movers"] == [(11, 10), (10, 7)]
    assert set(found["inhibitors"]) == {(7, 3), (7, 9), (8, 6), (8, 10)}
    assert found["looked_at"] == " Anna"
    last = found["by_token"].table.filter(position=-1)["effect"]
    assert last[6] < 0.1 < 0.8 < last[8]

    quoted = re.findall(rf"(\d+)\.(\d+) at {NUMBER} \({NUMBER} to {NUMBER}\)", PAGE)
    assert len(quoted) == 9
    for layer, head, *numbers in quoted:
        table = found["paths" if int(layer) < 9 else "direct"].table
        row = table.filter(layer=int(layer), head=int(head)).select("effect", "low", "high").row(0)
        assert row == pytest.approx([float(n.replace("−", "-")) for n in numbers], abs=0.007)
