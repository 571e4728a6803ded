"""Writes the shapes and edges of BPMN's notation as SVG.

It uses attributes and no styles, which the policy of the pages would block.
"""

import html
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise

from kgwf.formats.drawing.sketching import INK, STROKES, printable
from kgwf.spec.diagram import Figure

WHITE = "#ffffff"
LINE = STROKES["flow"]
CONTAINERS = ("subProcess", "transaction", "adHocSubProcess", "callActivity")
BANDS = ("participant", "process", "lane")
_BAND = 30  # the width of the strip that has a pool's or a lane's name
_PADDING = 18  # beside a label, with room for a font that is wider than Helvetica
_DASHED, _DOTTED = ' stroke-dasharray="6 4"', ' stroke-dasharray="2 4"'
_ENVELOPE = "M-8-6H8V6H-8ZM-8-6L0 1L8-6"
# Each is drawn around the origin, within a square of 20.
_GLYPHS = {
    "message": _ENVELOPE,
    "timer": "M-10 0a10 10 0 1 0 20 0a10 10 0 1 0-20 0M2-7L0 0H5M-10 0h2M8 0h2M0 8v2M0-10v2",
    "signal": "M0-9L8 6H-8Z",
    "error": "M-8 8L-3-8L3 1L8-8L3 8L-3-1Z",
    "escalation": "M0-9L7 8L0 1L-7 8Z",
    "conditional": "M-7-8H7V8H-7ZM-4-4H4M-4 0H4M-4 4H4",
    "link": "M-7-3H2V-7L9 0L2 7V3H-7Z",
    "compensate": "M-1-6V6L-9 0ZM7-6V6L-1 0Z",
    "cancel": "M-8-5L-5-8L0-3L5-8L8-5L3 0L8 5L5 8L0 3L-5 8L-8 5L-3 0Z",
    "terminate": "M-10 0a10 10 0 1 0 20 0a10 10 0 1 0-20 0",
    "multiple": "M0-9L9-2L5 8H-5L-9-2Z",
    "parallelMultiple": "M-3-9H3V-3H9V3H3V9H-3V3H-9V-3H-3Z",
    "exclusiveGateway": "M-7-7L7 7M7-7L-7 7",
    "parallelGateway": "M0-11V11M-11 0H11",
    "inclusiveGateway": "M-11 0a11 11 0 1 0 22 0a11 11 0 1 0-22 0",
    "complexGateway": "M0-11V11M-11 0H11M-8-8L8 8M8-8L-8 8",
    "eventBasedGateway": "M-14 0a14 14 0 1 0 28 0a14 14 0 1 0-28 0"
    "M-11 0a11 11 0 1 0 22 0a11 11 0 1 0-22 0M0-7L7-2L4 6H-4L-7-2Z",
    "userTask": "M-4-4a4 4 0 1 0 8 0a4 4 0 1 0-8 0M-8 8V6Q-7 1 0 1T8 6V8Z",
    "manualTask": "M-8-2L-3-7H1L-1-4H8V-1H2H7V2H2H6V5H2H4V7H-8Z",
    "serviceTask": "M-6 0a6 6 0 1 0 12 0a6 6 0 1 0-12 0M-2 0a2 2 0 1 0 4 0a2 2 0 1 0-4 0"
    "M0-9v3M0 6v3M-9 0h3M6 0h3M-6.5-6.5l2 2M4.5 4.5l2 2M6.5-6.5l-2 2M-4.5 4.5l-2 2",
    "scriptTask": "M-4-8H7Q2-4 5 0T4 8H-7Q-2 4-5 0T-4-8M-3-4H2M-2 0H3M-2 4H3",
    "businessRuleTask": "M-8-6H8V6H-8ZM-8-2H8M-8 2H8M-3-2V6",
    "sendTask": _ENVELOPE,
    "receiveTask": _ENVELOPE,
    "loop": "M-3 5A6 6 0 1 1 2 6M-3 1V5H-7",
    "parallel": "M-4-6V6M0-6V6M4-6V6",
    "sequential": "M-6-4H6M-6 0H6M-6 4H6",
    "collapsed": "M-7-7H7V7H-7ZM0-4V4M-4 0H4",
    "adHocSubProcess": "M-7 2Q-4-5 0 0T7-2",
}


def escape(text: str) -> str:
    return html.escape(printable(text))


def width_of(text: str, size: float) -> float:
    """Estimate the width of a line in Helvetica."""

    def share(character: str) -> float:
        if unicodedata.east_asian_width(character) in "WF":
            return 1
        if character in " .,:;!'|()-fijlrtI":
            return 0.3
        return 0.85 if character in "mwMW" else 0.68 if character.isupper() else 0.55

    return size * sum(map(share, text))


def wrapped(text: str, width: float, size: float, most: int = 12) -> list[str]:
    """Break text into lines, at the author's own breaks and between words."""
    lines: list[str] = []
    for paragraph in filter(str.strip, text[:1000].splitlines()):
        lines.append("")
        for word in re.findall(r"\s*(?:[\u2e80-\ud7ff]|[^\s\u2e80-\ud7ff]{1,30})", paragraph):
            if lines[-1] and width_of(lines[-1] + word, size) > width:
                lines.append("")
            lines[-1] = " ".join((lines[-1] + word).split())
    return lines if len(lines) <= most else [*lines[: most - 1], lines[most - 1] + " …"]


def text(lines: Sequence[str], x: float, top: float, size: float, look: str = "") -> str:
    return "".join(
        f'<text x="{x:.1f}" y="{top + size * (1.2 * n + 0.95):.1f}" font-size="{size}"{look}>'
        f"{escape(line)}</text>"
        for n, line in enumerate(lines)
    )


def _path(steps: str, fill: str, stroke: str, width: float = 1.2, more: str = "") -> str:
    return f'<path d="{steps}" fill="{fill}" stroke="{stroke}" stroke-width="{width}"{more}/>'


def _glyph(
    name: str,
    x: float,
    y: float,
    ink: str,
    solid: bool = False,
    width: float = 1.2,
    scale: float = 1,
) -> str:
    if name not in _GLYPHS:
        return ""
    stroke = WHITE if solid and _GLYPHS[name] == _ENVELOPE else ink
    moved = f' transform="translate({x:.1f} {y:.1f}) scale({scale:.2f})"'
    return _path(_GLYPHS[name], ink if solid else "none", stroke, width, moved)


def _box(bounds: Sequence[int], radius: int, look: str, inset: int = 0) -> str:
    x, y, width, height = bounds
    size = f'width="{max(width - 2 * inset, 0)}" height="{max(height - 2 * inset, 0)}"'
    return f'<rect x="{x + inset}" y="{y + inset}" {size} rx="{radius}" {look}/>'


def is_activity(figure: Figure) -> bool:
    return figure.kind in CONTAINERS or figure.kind.lower().endswith("task")


def shape(figure: Figure, fill: str, ink: str, bold: bool) -> Iterator[str]:
    """Draw a shape, with its label if that stands within it."""
    x, y, width, height = figure.bounds
    line = 2.5 if bold else 1.3
    if figure.kind.endswith("Event"):
        yield from _event(figure, fill, ink, line)
    elif figure.kind.endswith("Gateway"):
        across, down = width / 2, height / 2
        yield _path(
            f"M{x} {y + down}l{across} {-down} {across} {down} {-across} {down}Z", fill, ink, line
        )
        thick, scale = 1 if figure.kind == "eventBasedGateway" else 3, min(width, height) / 50
        yield _glyph(figure.kind, x + across, y + down, ink, width=thick, scale=scale)
    elif is_activity(figure):
        yield from _activity(figure, fill, ink, line)
    elif figure.kind in BANDS:
        yield from _band(figure)
    elif figure.kind == "textAnnotation":
        yield _path(f"M{x + 12} {y}H{x}v{height}h12", "none", LINE)
        lines = wrapped(figure.label, max(width - 6, 60), 11)
        yield text(lines, x + 5, y + 4, 11, ' text-anchor="start"')
    elif figure.kind == "group":
        yield _box(figure.bounds, 10, f'fill="none" stroke="{LINE}" stroke-dasharray="9 4 1 4"')
    elif figure.kind.startswith("dataStore"):
        arc = f"a{width / 2} 7 0 0"
        steps = f"M{x} {y + 7}{arc} 1 {width} 0v{height - 14}{arc} 1 {-width} 0Z"
        yield _path(f"{steps}{arc} 0 {width} 0", WHITE, LINE)
    else:
        yield _path(
            f"M{x} {y}h{width - 10}l10 10V{y + height}H{x}Zm{width - 10} 0v10h10", WHITE, LINE
        )


def _event(figure: Figure, fill: str, ink: str, line: float) -> Iterator[str]:
    x, y, width, height = figure.bounds
    x_middle, y_middle, radius = x + width / 2, y + height / 2, min(width, height) / 2
    ends = figure.kind == "endEvent"
    look = f'fill="{fill}" stroke="{ink}" stroke-width="{3.5 if ends else line}"'
    look += ' stroke-dasharray="5 3"' * ("nonInterrupting" in figure.marks)
    for inset in (0,) if ends or figure.kind == "startEvent" else (0, 3):
        yield f'<circle cx="{x_middle}" cy="{y_middle}" r="{max(radius - inset, 0)}" {look}/>'
    triggers = [mark for mark in figure.marks if mark in _GLYPHS and mark != "parallelMultiple"]
    if len(triggers) > 1:
        triggers = ["parallelMultiple" if "parallelMultiple" in figure.marks else "multiple"]
    throws = ends or figure.kind == "intermediateThrowEvent"
    for trigger in triggers:
        yield _glyph(trigger, x_middle, y_middle, ink, throws, scale=radius / 18)


def _activity(figure: Figure, fill: str, ink: str, line: float) -> Iterator[str]:
    x, y, width, height = figure.bounds
    expanded = "expanded" in figure.marks
    look = f'stroke="{ink}" stroke-width="{3.5 if figure.kind == "callActivity" else line}"'
    look += _DOTTED * ("triggeredByEvent" in figure.marks) + ' fill-opacity="0.35"' * expanded
    yield _box(figure.bounds, 10, f'fill="{fill}" {look}')
    if figure.kind == "transaction":
        yield _box(figure.bounds, 7, f'fill="none" stroke="{ink}"', inset=3)
    if figure.kind not in CONTAINERS:
        yield _glyph(figure.kind, x + 13, y + 12, ink, figure.kind == "sendTask", scale=0.85)
    markers = [mark for mark in figure.marks if mark in _GLYPHS]
    markers += ["collapsed"] * (figure.kind in CONTAINERS and not expanded)
    markers += [figure.kind] * (figure.kind == "adHocSubProcess")
    for n, marker in enumerate(markers):
        across = x + width / 2 + 18 * n - 9 * (len(markers) - 1)
        yield _glyph(marker, across, y + height - 10, ink, width=1.4, scale=0.9)
    if expanded:
        lines = wrapped(figure.label, width - 16, 12, 2)
        yield text(lines, x + 8, y + 5, 12, ' text-anchor="start"')
        return
    above = 19 if figure.kind in _GLYPHS and figure.kind not in CONTAINERS else 3
    below = 17 if markers else 3
    for size in (12, 11, 10, 9):  # the greatest at which the label fits
        lines = wrapped(figure.label, width - _PADDING, size)
        widest = max((width_of(each, size) for each in lines), default=0)
        if len(lines) * size * 1.2 <= height - above - below and widest <= width - 4:
            break
    lines = wrapped(figure.label, width - _PADDING, size, max(1, int(height / size / 1.2)))
    spare = height - 1.2 * size * len(lines)
    top = max(min(max(spare / 2, above), spare - below), min(spare / 2, above))
    yield text(lines, x + width / 2, y + top, size)


def _band(figure: Figure) -> Iterator[str]:
    x, y, width, height = figure.bounds
    upright = "vertical" in figure.marks
    yield _box(figure.bounds, 0, f'fill="none" stroke="{LINE}"')
    if figure.kind != "lane":
        strip = (x, y, width, _BAND) if upright else (x, y, _BAND, height)
        yield _box(strip, 0, f'fill="#f4f5f7" stroke="{LINE}"')
    lines = wrapped(figure.label, width if upright else height, 12, 2)
    middle = (x + width / 2, y + _BAND / 2) if upright else (x + _BAND / 2, y + height / 2)
    turned = "" if upright else f' transform="rotate(-90 {middle[0]} {middle[1]})"'
    yield text(lines, middle[0], middle[1] - 7.2 * len(lines), 12, turned)


def corners(figure: Figure) -> list[tuple[int, int]]:
    return list(zip(figure.points[::2], figure.points[1::2], strict=True))


def along(figure: Figure, share: float) -> tuple[float, float]:
    """Return the point at a share of an edge's length."""
    steps = list(pairwise(corners(figure)))
    left = share * sum(math.dist(*step) for step in steps)
    for start, end in steps:
        if 0 < left <= (length := math.dist(start, end)):
            x, y = (a + (b - a) * left / length for a, b in zip(start, end, strict=True))
            return x, y
        left -= math.dist(start, end)
    return steps[0][0]


def edge(figure: Figure, bold: bool) -> Iterator[str]:
    points = corners(figure)
    flows, message = figure.kind == "sequenceFlow", figure.kind == "messageFlow"
    steps = "M" + "L".join(f"{x} {y}" for x, y in points)
    yield _path(
        steps, "none", LINE, 2 if bold else 1.2, "" if flows else _DASHED if message else _DOTTED
    )

    def tip(steps: str, fill: str, towards: Sequence[tuple[int, int]]) -> str:
        x, y = towards[0]
        other = next((point for point in towards if point != (x, y)), (x + 1, y))
        angle = math.degrees(math.atan2(other[1] - y, other[0] - x))
        return _path(steps, fill, LINE, more=f' transform="translate({x} {y}) rotate({angle:.0f})"')

    if flows or message:
        yield tip("M1 0L10-4V4Z", LINE if flows else WHITE, points[::-1])
    elif "directed" in figure.marks or figure.kind.startswith("data"):
        yield tip("M9-4L0 0L9 4", "none", points[::-1])
    if message:
        yield tip("M0 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0", WHITE, points)
    elif "default" in figure.marks:
        yield tip("M6 5L13-5", "none", points)
    elif "conditional" in figure.marks:
        yield tip("M0 0L8-4L16 0L8 4Z", WHITE, points)


def token(x: float, y: float, count: int) -> str:
    number = text([str(count)], x, y - 6, 10, f' fill="{WHITE}"') if count > 1 else ""
    look = f'r="{9 if count > 1 else 6}" fill="{INK}" stroke="{WHITE}"'
    return f'<circle class="token" cx="{x:.1f}" cy="{y:.1f}" {look}/>{number}'
