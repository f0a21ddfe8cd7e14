"""Every stage and table, gathered from the modules that describe them. Imports no torch."""

from brewlens.core.discovery import declared_in
from brewlens.core.settings import Settings
from brewlens.stages.stage import AnyStage, PartStage, Stage

STAGES = {stage.name: stage for stage in declared_in("brewlens.stages", AnyStage)}
WHOLE_RUN = [stage for stage in STAGES.values() if isinstance(stage, Stage)]
TABLES = {table.name: table for stage in WHOLE_RUN for table in stage.tables}
#: The stage that a study runs when it lacks a result, by its path in `layout` or its table's name.
MAKERS: dict[str, Stage[object] | PartStage] = {
    **{table.name: stage for stage in WHOLE_RUN for table in stage.tables},
    **{
        path: stage
        for stage in STAGES.values()
        if isinstance(stage, Stage | PartStage)
        for path in stage.files
    },
}


def table_names(settings: Settings) -> list[str]:
    """The tables that a run with these settings has."""
    return [table.name for stage in WHOLE_RUN if stage.applies(settings) for table in stage.tables]
