"""Answer distributions, their association with difficulty, and repeated programs."""

from brewlens.benchmark import statistics
from brewlens.stages.types import Made, Settings
from brewlens.storage import layout
from brewlens.storage.results import Results


def benchmark_statistics(results: Results, settings: Settings) -> Made:
    benchmarks = []
    for task in settings["tasks"]:
        folds = results.read(layout.FOLDS, ["id", "fold", "seen"], task=task)
        examples = results.examples(task).join(folds, on="id", maintain_order="left")
        benchmarks.append((results.task(task), examples))
    return {
        "answer_distribution": statistics.answer_distribution(benchmarks),
        "answer_association": statistics.answer_association(benchmarks),
        "benchmark_summary": statistics.benchmark_summary(benchmarks),
        "benchmark_configs": statistics.benchmark_configs(benchmarks),
    }
