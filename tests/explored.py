"""The explorer of a simulated run, as its tests open it."""

from urllib.parse import urlencode

import chromium

from brewlens.core.task import Task
from brewlens.stages.presenting.explorer import explorer
from brewlens.storage import parquet
from brewlens.storage.results import Results

MARKUP = '</script><!--<script>window.ran = 1</script><img src=x onerror="window.ran = 1">'
PROMPT = f"{MARKUP}\n    $x^2$ and $data & é 数\u2028\n\tIs it? {'wide' * 60}"
WORDS = Task(
    "words",
    "<i>Words</i>",
    answers=("<b>yes</b>", "$no$", "a&amp;b"),
    dimensions={"<u>tone</u>": ["", "</select>"]},
    primary_dimension="<u>tone</u>",
)


def first(results, **where):
    return parquet.read(results / "outcomes.parquet").filter(**where).row(0, named=True)


def explorer_html(results, limit=1000, experiments=("deep",), paired=()):
    """The models of `experiments` have interventions and pairs, those of `paired` only pairs."""
    settings = {
        "causal": {"models": experiments},
        "counterfactuals": {"models": [*experiments, *paired]},
    }
    return explorer(
        Results(results), settings | {"explorer": {"max_samples": limit}, "outcomes": {}}
    )


class Explorer:
    def __init__(self, browser, results, html=None, **options):
        self.path = results / "explorer.html"
        self.path.write_text(html or explorer_html(results, **options), encoding="utf-8")
        self.tab, self.trouble = chromium.watched(browser)
        self.tab.goto(self.path.as_uri())
        self.tab.wait_for_selector("#plot .hm image")

    def visit(self, sample=None, **state):
        """Follow a link, and return once the page has."""
        if sample:
            state["sample"] = "{model}/{task}/{id}".format(**sample)
        self.tab.evaluate(
            """hash => new Promise(done => {
                addEventListener("hashchange", () => done(), {once: true});
                location.hash = hash;
            })""",
            f"&{urlencode(state)}",
        )

    def listed(self):
        return self.tab.locator("#samples li").evaluate_all("all => all.map(item => item.title)")
