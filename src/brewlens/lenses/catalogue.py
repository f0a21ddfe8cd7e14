"""Every lens, in the order of tables and legends. Other code loops over these."""

from brewlens.core.discovery import declared_in
from brewlens.lenses.lens import Lens, OptionalLens

OPTIONAL_LENSES = declared_in("brewlens.lenses.optional", OptionalLens)
LENSES = [
    Lens("probe", "Probe", "#0072B2"),
    Lens("csd", "CSD", "#D55E00"),
    Lens("logit_lens", "Logit lens", "#000000"),
    *OPTIONAL_LENSES,
]
LENS_NAMES = {lens.name: lens.title for lens in LENSES}
