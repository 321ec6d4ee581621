"""A report's plots, as SVG."""

import math
from collections.abc import Callable, Sequence
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from agentic._text import counted
from agentic.evals.estimates import Estimate
from agentic.evals.judgements import Calibration, Forecasts
from agentic.evals.markup import tag

_WIDTH, _HEIGHT = 440, 300
_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 14, 12, 46
_FIFTHS = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)


def score_plot(score: Estimate) -> Element:
    """The score and its interval, on the whole range."""
    return _interval_plot(score, _FIFTHS, f"The score is {score}")


def difference_plot(change: Estimate) -> Element:
    """A difference and its interval, on a range that has 0 in the middle."""
    step = _round_step(max(1, -500 * change.low, 500 * change.high)) / 1000
    ticks = [step * times for times in range(-2, 3)]
    plot = _interval_plot(change, ticks, f"The difference is {change}")
    plot.append(tag("line", class_="zero", x1="50%", x2="50%", y1=0, y2=30))
    return plot


def _interval_plot(estimate: Estimate, ticks: Sequence[float], about: str) -> Element:
    least, span = ticks[0], ticks[-1] - ticks[0]

    def x(value: float) -> str:
        return f"{100 * (value - least) / span:.2f}%"

    width = f"{max(100 * (estimate.high - estimate.low) / span, 0.2):.2f}%"
    return tag(
        "svg",
        tag("rect", class_="track", x=0, y=10, width="100%", height=10, rx=5),
        tag("rect", class_="band", x=x(estimate.low), y=10, width=width, height=10),
        tag("line", class_="mean", x1=x(estimate.value), x2=x(estimate.value), y1=4, y2=26),
        *(tag("text", f"{at:g}", x=x(at), y=42, text_anchor="middle") for at in ticks),
        role="img",
        aria_label=about,
        width="100%",
        height=46,
    )


def histogram(values: Sequence[float], across: str, noun: str) -> Element:
    """How many of `values` are nearest to each tenth."""
    counts = np.bincount(np.rint(np.multiply(values, 10)).astype(np.int64), minlength=11).tolist()
    step = _round_step(max(counts) / 4)
    top = step * math.ceil(max(counts) / step)
    chart = _Chart(across, noun.capitalize() + "s", range(0, top + 1, step), "{:,}".format, 0.05)
    for tenth, count in enumerate(counts):
        left, right, y = chart.x(tenth / 10 - 0.044), chart.x(tenth / 10 + 0.044), chart.y(count)
        tip = tag("title", f"About {tenth / 10:g}: {counted(count, noun)}")
        height = max(chart.y(0) - y, 1.0) if count else 0.0
        y = chart.y(0) - height
        chart.add("rect", tip, class_="bar", x=left, y=y, width=right - left, height=height)
    return chart.svg


def reliability_plot(calibration: Calibration, across: str, up: str) -> Element:
    """What was observed against what was stated, with a dot for each bin."""
    chart = _Chart(across, up, _FIFTHS, "{:g}".format)
    chart.add("line", class_="ideal", x1=chart.x(0), y1=chart.y(0), x2=chart.x(1), y2=chart.y(1))
    most = max(each.rows for each in calibration.bins)
    for stated, observed, rows in calibration.bins:
        x, y, radius = chart.x(stated), chart.y(observed.value), 2.5 + 5 * math.sqrt(rows / most)
        low, high = chart.y(observed.low), chart.y(observed.high)
        tip = tag("title", f"{counted(rows, 'row')}: stated {stated:.2f}, observed {observed:.2f}")
        chart.add("line", class_="whisker", x1=x, x2=x, y1=low, y2=high)
        chart.add("circle", tip, class_="bar", cx=x, cy=y, r=radius)
    return chart.svg


def threshold_plot(forecasts: Forecasts, across: str) -> Element:
    """For each threshold, the precision of the rows that reach it, and their share or recall."""
    chart = _Chart(across, "Share", _FIFTHS, "{:g}".format)
    odds, right = np.array(forecasts.stated), np.array(forecasts.came_true)
    reached = [(at / 100, right[odds >= at / 100]) for at in range(101)]
    count: Callable[[Any], int] = (lambda rows: int(rows.sum())) if forecasts.of_yes else len
    lines = {
        "precision": [(at, float(rows.mean())) for at, rows in reached if len(rows)],
        "accepted": [(at, count(rows) / max(count(right), 1)) for at, rows in reached],
    }
    for name, points in lines.items():
        path = " ".join(f"{chart.x(at):.1f},{chart.y(share):.1f}" for at, share in points)
        chart.add("polyline", class_=name, points=path)
    return chart.svg


class _Chart:
    """Axes from 0 to 1 across, with a `margin` at each end, and from 0 to the last tick up."""

    def __init__(
        self,
        across: str,
        up: str,
        ticks: Sequence[float],
        spell: Callable[[float], str],
        margin: float = 0.0,
    ) -> None:
        self._top, self._margin = ticks[-1], margin
        box, about = f"0 0 {_WIDTH} {_HEIGHT}", f"{up}, by {across.lower()}"
        self.svg: Element = tag("svg", viewBox=box, role="img", aria_label=about)
        for tick in ticks:
            y = self.y(tick)
            self.add("line", class_="grid", x1=_LEFT, x2=_WIDTH - _RIGHT, y1=y, y2=y)
            self.add("text", spell(tick), x=_LEFT - 8, y=y + 4, text_anchor="end")
        for at in _FIFTHS:
            self.add("text", f"{at:g}", x=self.x(at), y=self.y(0) + 18, text_anchor="middle")
        self.add("text", across, x=self.x(0.5), y=_HEIGHT - 6, text_anchor="middle")
        turned = f"translate(10 {self.y(self._top / 2):.0f}) rotate(-90)"
        self.add("text", up, transform=turned, text_anchor="middle")

    def x(self, value: float) -> float:
        share = (value + self._margin) / (1 + 2 * self._margin)
        return _LEFT + share * (_WIDTH - _LEFT - _RIGHT)

    def y(self, value: float) -> float:
        return _HEIGHT - _BOTTOM - value / self._top * (_HEIGHT - _TOP - _BOTTOM)

    def add(self, name: str, *content: Element | str, **attributes: object) -> None:
        self.svg.append(tag(name, *content, **attributes))


def _round_step(least: float) -> int:
    """The first of 1, 2, 5, 10, 20 and so on that is `least` or more."""
    power: int = 10 ** max(0, math.floor(math.log10(least)))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= least)
