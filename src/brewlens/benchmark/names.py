"""Identifier pools (Appendix C.6)."""

from random import Random


def _pool(names: str) -> tuple[str, ...]:
    return tuple(names.split())


FUNCTIONS = _pool(
    """process handle compute transform validate dispatch evaluate normalize resolve convert
    prepare collect derive update measure render encode decode forward relay adjust inspect
    refresh extract combine reduce lookup fetch build parse load store route check scan gather
    settle deliver estimate classify aggregate"""
)
VARIABLES = _pool(
    """result value total count output score acc buffer answer amount level state current tally
    outcome reading number figure payload response balance weight offset rank code tmp mid
    partial carry held res out ret"""
)
PARAMETERS = _pool(
    """x y z n src dst lo hi inp arg a b c d k m p q u v w val num base first second left right"""
)
CLASSES = _pool(
    """Query Builder Config Handler Pipeline Wrapper Request Session Context Stream Record Node
    Task Job Client Cursor Message Batch Worker Channel"""
)
DISTRACTORS = _pool(
    """verbose debug timeout retries encoding mode cache strict quiet force trace lazy priority
    padding indent limit seed flags port version"""
)
METHODS = _pool(
    """step apply run execute advance filter select attach prune commit sync flush bind visit
    finish"""
)
KEYS = _pool(
    """timeout retries max_size threshold interval width height depth length quota delay size
    capacity slot rate"""
)


class Names:
    """The names of one program. None is handed out twice, even from different pools."""

    def __init__(self, rng: Random) -> None:
        self._rng = rng
        self._used: set[str] = set()

    def one(self, pool: tuple[str, ...]) -> str:
        name = self._rng.choice([name for name in pool if name not in self._used])
        self._used.add(name)
        return name

    def many(self, pool: tuple[str, ...], count: int) -> list[str]:
        return [self.one(pool) for _ in range(count)]
