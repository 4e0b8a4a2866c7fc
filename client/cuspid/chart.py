"""A line chart as SVG, so that a light install can draw one."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from html import escape

_COLOURS = ("#1769aa", "#d9730d", "#b3261e", "#2e7d4f")
_LEFT, _TOP, _WIDTH, _HEIGHT = 64, 32, 440, 280
_DIVISIONS = 5


def line_chart(
    lines: Mapping[str, Sequence[tuple[float, float]]],
    x_title: str,
    y_title: str,
    most_xy: tuple[float, float] | None = None,
) -> str:
    """Both axes start at 0. Short lines get a dot at each point."""
    every = [point for line in lines.values() for point in line]
    most_x, most_y = most_xy or (_round_up(max((p[a] for p in every), default=0)) for a in (0, 1))
    parts = [
        _text(_LEFT + _WIDTH / 2, _TOP + _HEIGHT + 42, x_title),
        f'<g transform="rotate(-90)">{_text(-_TOP - _HEIGHT / 2, 16, y_title)}</g>',
    ]
    for share in (step / _DIVISIONS for step in range(_DIVISIONS + 1)):
        x, y = _LEFT + share * _WIDTH, _TOP + (1 - share) * _HEIGHT
        parts += [
            f'<path d="M{x} {_TOP}v{_HEIGHT}M{_LEFT} {y}h{_WIDTH}" stroke="#e1e5ea"/>',
            _text(x, _TOP + _HEIGHT + 18, f"{share * most_x:g}"),
            _text(_LEFT - 8, y + 4, f"{share * most_y:g}", "end"),
        ]
    for index, (name, line) in enumerate(lines.items()):
        colour = _COLOURS[index % len(_COLOURS)]
        at = [(_LEFT + x / most_x * _WIDTH, _TOP + (1 - y / most_y) * _HEIGHT) for x, y in line]
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in at)
        dots = "".join(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3"/>' for x, y in at if len(at) < 12)
        parts.append(
            f'<g fill="{colour}"><polyline points="{points}" fill="none" stroke="{colour}" '
            f'stroke-width="2"/>{dots}{_text(_LEFT + index * 60, 18, name, "start")}</g>'
        )
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 530 364" font-family="sans-serif" '
        f'font-size="13"><rect width="530" height="364" fill="white"/>{"".join(parts)}</svg>\n'
    )


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _round_up(value: float) -> float:
    """The next axis end whose divisions are round numbers."""
    step = max(value, 1e-9) / _DIVISIONS
    unit: float = 10 ** math.floor(math.log10(step))
    return next(n * unit for n in (1, 2, 3, 4, 5, 6, 8, 10) if n * unit >= step) * _DIVISIONS
