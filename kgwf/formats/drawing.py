"""Pictures of a spec, or of a case with its marking."""

from collections.abc import Mapping
from typing import Literal

from kgwf.errors import KgwfError, NotFoundError
from kgwf.formats.drawing_sketch import NetState, sketch
from kgwf.model import Spec

__all__ = ["NetState", "draw"]


def draw(
    spec: Spec,
    format: Literal["mermaid", "dot", "svg"],
    *,
    net: str | None = None,
    live: Mapping[str, NetState] | None = None,
    notes: Mapping[tuple[str, str], str] | None = None,
) -> str:
    """One net, or all. `live` goes by net name, and `notes` by net name and task name."""
    # Late, so that a command that draws nothing starts sooner.
    from kgwf.formats.drawing_dot import to_dot, to_svg
    from kgwf.formats.drawing_mermaid import to_mermaid

    writers = {"mermaid": to_mermaid, "dot": to_dot, "svg": to_svg}
    if str(format) not in writers:
        raise KgwfError(f"there is no drawing format {format!r}; use mermaid, dot or svg")
    if net is not None and net not in spec.nets:
        names = ", ".join(map(repr, spec.nets))
        raise NotFoundError(f"the workflow {spec.name!r} has no net {net!r}; it has {names}")
    shown = [net] if net is not None else dict.fromkeys([spec.name, *spec.nets])
    return writers[format](
        [
            sketch(spec.nets[name], f"n{n}", (live or {}).get(name, NetState()), notes or {})
            for n, name in enumerate(shown)
        ]
    )
