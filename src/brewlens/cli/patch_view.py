"""A patching map, or a head's attention, in the terminal."""

from rich.text import Text

from brewlens.cli.console import plain_console
from brewlens.studies.patch_pictures import AttentionPattern, PatchMap

_CELL, _BAR_WIDTH = 6, 20
#: A change smaller than this is shown as a dot, and a larger one than that in colour.
_FAINT, _STRONG = 0.005, 0.1


def show_map(found: PatchMap) -> None:
    console, table = plain_console(soft_wrap=True), found.table
    console.print(found.title)
    console.print(
        f"The prompt's logit difference less the counterfactual's: {found.effects['shift'][0]:.3f}"
    )
    if table["effect"].is_null().all():
        console.print("That is within rounding, so no site has an effect. Try another pair.")
        return
    console.print(f"0 is the counterfactual's, 1 the prompt's; a dot is {found.unpatched:.0f}.")
    top = table.filter(layer=0)
    effects = table["effect"].to_numpy().reshape(-1, len(top))
    names = [_column(head, position) for head, position in top.select("head", "position").rows()]
    fitting = max(1, console.width // _CELL - 1)
    for start in range(0, len(top), fitting):
        part = slice(start, start + fitting)
        console.print()
        if tokens := top[part].drop_nulls("token").select("position", "token").rows():
            console.print("  ".join(f"{position}: {token!r}" for position, token in tokens))
        console.print("".join(name.rjust(_CELL) for name in ["Layer", *names[part]]), style="bold")
        for layer, row in enumerate(effects[:, part]):
            cells = (_cell(effect, found.unpatched) for effect in row)
            console.print(Text.assemble(str(layer).rjust(_CELL), *cells))


def show_patterns(prompt: AttentionPattern, counterfactual: AttentionPattern) -> None:
    console = plain_console(soft_wrap=True)
    block = "#" if console.options.ascii_only else "█"
    for name, pattern in (("prompt", prompt), ("counterfactual", counterfactual)):
        console.print(
            f"Where head {pattern.layer}.{pattern.head} looks from the {name}'s last token:"
        )
        for position, (token, weight) in enumerate(
            zip(pattern.tokens, pattern.weights[-1], strict=True)
        ):
            bar = block * round(_BAR_WIDTH * float(weight))
            console.print(f"{position:5} {token!r:16} {weight:.2f} {bar}".rstrip())


def _column(head: int | None, position: int | None) -> str:
    return f"h{head}" if head is not None else "" if position is None else str(position)


def _cell(effect: float, unpatched: float) -> Text:
    change = effect - unpatched
    if abs(change) < _FAINT:
        return Text(".".rjust(_CELL), style="dim")
    style = "" if abs(change) < _STRONG else "bold blue" if change > 0 else "bold red"
    return Text(f" {effect:.2f}".rjust(_CELL), style=style)
