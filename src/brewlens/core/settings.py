"""The types of the config. workflow/schemas describes each key, and a test keeps the two in step.

A stage names the keys that it reads in a TypedDict of its own, and `sliced` gives it just those.
This module is in no rule's code hash, since a rule's settings are compared by value.
"""

from collections.abc import Sequence
from typing import Any, Literal, TypedDict, TypeVar, cast, get_args, get_type_hints, is_typeddict

T = TypeVar("T")
#: A number of samples, None for all, or "auto" for what `causal.budget.Budget` decides.
CapSetting = int | None | Literal["auto"]


class ForModels(TypedDict):
    #: The models' names. `stages.settings.resolved` replaces a config's "all" or "anchor".
    models: Sequence[str]


class Loading(TypedDict):
    """The keys of a model's entry that change what it computes."""

    dtype: str
    device: str
    engine: str
    trust_remote_code: bool
    special_tokens: str


class Named(TypedDict):
    name: str
    id: str


class Described(Named):
    family: str | None
    size: float | None
    base: str | None


class ModelEntry(Loading, Described):
    revision: str | None
    tokenizer: str | None
    allow_pickle: bool


class BenchmarkSettings(TypedDict):
    samples_per_config: int
    max_answer: int
    seed: int


class ResidualClass(TypedDict):
    residual_class: bool


class SolverSettings(TypedDict):
    C: float
    standardise: bool
    max_iterations: int
    solver: str


class ProbeSettings(ResidualClass, SolverSettings):
    shuffled_control: bool


class EvaluationSettings(TypedDict):
    folds: int
    single_fold: bool
    group_by_program: bool
    seed: int


class ConvergenceSettings(TypedDict):
    task: str | None
    epochs: int


class CsdSettings(ResidualClass):
    target: str | None
    scored_only: bool


class TunedLensSettings(TypedDict):
    text: str | None
    tokens: int
    steps: int
    seed: int


class OutcomeSettings(TypedDict):
    misresolved_confidence: float
    tail_fraction: float
    probe_confidence: float
    stable_layers: int


class BootstrapSettings(TypedDict):
    resamples: int
    seed: int


class StatisticsSettings(BootstrapSettings):
    permutations: int


class SmallestEffect(TypedDict):
    smallest_effect: float


class FindingsSettings(SmallestEffect):
    smallest_gap: int


class ExplorerSettings(TypedDict):
    max_samples: int


class PatchingSettings(TypedDict):
    max_samples: CapSetting
    offsets: list[int]


class GridSettings(TypedDict):
    offsets: list[int]
    alphas: list[float]


class Grids(TypedDict):
    """The conditions of the injections."""

    patching: PatchingSettings
    skipping: GridSettings
    reinjection: GridSettings


class RewriteSettings(ForModels):
    gate: float


class TwinSettings(TypedDict):
    """Which loops are compared with their unrolled twins, and at which depths."""

    body_types: list[str]
    depths: list[float]


class CausalSettings(ForModels, Grids):
    all_eligible: bool
    max_samples: CapSetting
    max_controls: CapSetting
    seed: int
    late_depth: float
    rewrite: RewriteSettings
    twins: TwinSettings


class MapSettings(TypedDict):
    max_pairs: int | None
    max_tokens: int | None


class HeadSettings(TypedDict):
    max_pairs: int | None
    top: int


class CounterfactualSettings(ForModels):
    max_samples: CapSetting
    max_redrawn: int
    seed: int
    map: MapSettings
    heads: HeadSettings


class Variables(TypedDict):
    labels: list[str]
    roles: list[str]


class Declaration(Variables):
    name: str


class RolePatchSettings(TypedDict):
    site: str | None
    metric: str


class VariableSettings(ForModels):
    declared: list[Declaration]
    layer_step: int
    max_rows: int | None
    patch: RolePatchSettings


class CircuitSettings(ForModels):
    max_pairs: int | None
    size: int | None
    held_out: float
    tolerance: float
    seed: int


class Enabled(TypedDict):
    enabled: bool


class CruxevalSettings(Enabled):
    lenses: bool
    data: str | None
    items: int
    seed: int
    template: str | None
    max_new_tokens: int
    extra_models: list[dict[str, Any]]


class ClusterSettings(TypedDict):
    account: str | None
    partition: str | None
    gpu_partition: str | None
    gpu_type: str | None
    gres: bool
    gpu_memory_gb: float


class _Sections(TypedDict):
    output: str
    exclude_models: list[str]
    tasks: list[str]
    #: An entry is the keyword arguments of its reader, which a notebook passes only some of.
    datasets: list[dict[str, Any]]
    generators: list[dict[str, Any]]
    benchmark: BenchmarkSettings
    probe: ProbeSettings
    evaluation: EvaluationSettings
    convergence: ConvergenceSettings
    csd: CsdSettings
    tuned_lens: TunedLensSettings
    outcomes: OutcomeSettings
    statistics: StatisticsSettings
    findings: FindingsSettings
    explorer: ExplorerSettings
    causal: CausalSettings
    counterfactuals: CounterfactualSettings
    variables: VariableSettings
    circuits: CircuitSettings
    cruxeval: CruxevalSettings
    cluster: ClusterSettings


class Config(_Sections):
    """A config that has been checked, with its defaults."""

    models: list[ModelEntry]
    anchor: str | None


class Settings(_Sections):
    """A config as stages read it: each choice of models or tasks as names, and what follows."""

    models: list[str]
    anchor: str
    described: list[Described]
    #: How each model is loaded, by its name.
    loading: dict[str, Loading]
    #: The family of each model whose rewrites are studied.
    family_of: dict[str, str]
    #: The models that run CRUXEval-O and nothing else.
    extra_models: list[Named]
    #: CUE-Bench's tasks: those generated here, and files that hold one under its own name.
    families: list[str]
    #: The tasks that a function draws, those whose programs may be executed, and those on which
    #: a model writes before it answers.
    generated: list[str]
    executable: list[str]
    reasoning: list[str]
    #: The variables of each task that has any, built-in ones included.
    declared: list[Declaration]
    #: Whether both loop tasks are run.
    twins: bool


class Tasks(TypedDict):
    tasks: list[str]


class Run(Tasks):
    """What most stages start from: the names of all models and tasks."""

    models: list[str]


def sliced(settings: object, kind: type[T]) -> T:
    """The part of `settings` that the TypedDict `kind` names, at every depth."""
    if isinstance(settings, list):
        return cast(T, [sliced(item, get_args(kind)[0]) for item in settings])
    if isinstance(settings, dict) and is_typeddict(kind):
        return cast(T, {k: sliced(settings[k], part) for k, part in get_type_hints(kind).items()})
    return cast(T, settings)
