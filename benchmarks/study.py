"""What `brewlens.study` costs beyond the model's passes, and what saving it costs."""

import argparse
import tempfile
import time
from collections.abc import Callable
from typing import Any

import brewlens
from benchmarks.measure import machine, measure
from benchmarks.subjects import add_model_arguments, chosen_model, programs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_model_arguments(parser)
    parser.add_argument("--samples", type=int, default=300)
    given = parser.parse_args()
    model, in_model = chosen_model(given), []

    def timed(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            start = time.perf_counter()
            result = method(*arguments)
            in_model.append(time.perf_counter() - start)
            return result

        return call

    model.capture, model.decode = timed(model.capture), timed(model.decode)
    drawn = programs(given.samples, "value_tracking")
    rows = [{"prompt": program.prompt, "answer": program.answer} for program in drawn]
    studied = measure(lambda: brewlens.study(model, rows))
    with tempfile.TemporaryDirectory() as folder:
        saved = measure(lambda: studied.result.save(f"{folder}/saved"))
    seconds = studied.seconds
    print(f"{model.record['id']}; {machine()}")
    print(f"{seconds:.1f} s, of which {seconds - sum(in_model):.1f} s beyond capture and CSD")
    print(f"{saved.seconds:.1f} s to save it, with its figures and its report")


if __name__ == "__main__":
    main()
