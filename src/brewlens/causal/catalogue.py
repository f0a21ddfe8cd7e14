"""Every intervention, in the order of the findings. Other code loops over these."""

from brewlens.causal.ablation import ATTENTION_ABLATION, MLP_ABLATION
from brewlens.causal.intervention import Injection, Intervention
from brewlens.causal.twins import TRANSPLANT
from brewlens.core.discovery import declared_in

INJECTIONS = declared_in("brewlens.causal.injections", Injection)  # type: ignore[type-abstract]
ABLATIONS: tuple[Intervention, ...] = (ATTENTION_ABLATION, MLP_ABLATION)
INTERVENTIONS: tuple[Intervention, ...] = (*INJECTIONS, TRANSPLANT, *ABLATIONS)
#: The files of rows that the stage `intervene` writes for each task.
EXPERIMENTS = (*(each.name for each in INJECTIONS), "rewrite", ATTENTION_ABLATION.experiment)
