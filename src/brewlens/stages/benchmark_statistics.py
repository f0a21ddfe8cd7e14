"""Answer distributions, their association with difficulty, and repeated programs."""

from brewlens.benchmark import statistics
from brewlens.core.settings import Tasks
from brewlens.stages.stage import Frames, Section, Stage, Table
from brewlens.storage import layout
from brewlens.storage.results import Results


def benchmark_statistics(results: Results, settings: Tasks) -> Frames:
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


BENCHMARK_STATISTICS = Stage(
    benchmark_statistics,
    Tasks,
    [
        Table("benchmark_summary", Section.BENCHMARK, "Tasks, answer skew and repeated programs"),
        Table("benchmark_configs", Section.BENCHMARK, "Configurations"),
        Table(
            "answer_distribution",
            Section.BENCHMARK,
            "Answer distributions",
            why_empty="Open answers come from no set, so they have no shares.",
        ),
        Table(
            "answer_association",
            Section.BENCHMARK,
            "Difficulty against answer",
            why_empty="No task has a difficulty dimension.",
        ),
    ],
)
