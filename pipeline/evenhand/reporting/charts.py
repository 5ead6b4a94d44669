"""Chart types: immutable data with a method that renders it as SVG."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Protocol

from markupsafe import Markup

from evenhand.reporting.svg import (
    CHARACTER_WIDTH,
    CHART_WIDTH,
    GRID_COLOUR,
    MUTED_COLOUR,
    PALETTE,
    TEXT_COLOUR,
    Axis,
    Point,
    render_element,
    render_image,
    render_marker,
    render_polyline,
    render_text,
    truncate_text,
)

_LEGEND_ROW_HEIGHT = 17
_PLOT_HEIGHT = 180
_BAR_HEIGHT = 14


class Chart(Protocol):
    def render_svg(self, title: str) -> Markup: ...


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    value_text: str
    is_muted: bool = False


@dataclass(frozen=True)
class BarChart:
    """Horizontal bars, each with its own label and value text, and no axis or legend."""

    bars: Sequence[Bar]
    reference_value: float = 0.0  # included in the scale, but not drawn

    def render_svg(self, title: str) -> Markup:
        values = [0.0, self.reference_value, *(bar.value for bar in self.bars)]
        axis = Axis("", min(values), max(values) if any(values) else 1.0, ())
        row_height, zero_x = _BAR_HEIGHT + 28, CHART_WIDTH * axis.normalize_value(0)
        elements = []
        for index, bar in enumerate(self.bars):
            top, end_x = index * row_height + 18, CHART_WIDTH * axis.normalize_value(bar.value)
            max_label_length = int(CHART_WIDTH / CHARACTER_WIDTH) - len(bar.value_text) - 2
            geometry = {"y": top, "height": _BAR_HEIGHT}
            colour = "#8d98a5" if bar.is_muted else PALETTE[0]
            elements += [
                render_text(0, top - 5, truncate_text(bar.label, max_label_length)),
                render_text(CHART_WIDTH, top - 5, bar.value_text, "end"),
                render_element("rect", x=0, width=CHART_WIDTH, fill="#f1f3f6", **geometry),
                render_element(
                    "rect", x=min(zero_x, end_x), width=abs(end_x - zero_x), fill=colour, **geometry
                ),
            ]
        return render_image(title, len(self.bars) * row_height - 6, elements)


@dataclass(frozen=True)
class WaterfallStep:
    label: str
    value: float
    value_text: str
    heading: str = ""  # printed once above consecutive steps that share it


@dataclass(frozen=True)
class WaterfallChart:
    """One row for each step, whose bar starts where the previous one ends, then the total."""

    steps: Sequence[WaterfallStep]
    total: WaterfallStep

    def render_svg(self, title: str) -> Markup:
        edges = list(accumulate((step.value for step in self.steps), initial=0.0))
        axis = Axis("", min(edges), max(edges) if any(edges) else 1.0, ())
        left, right, row_height = 160, CHART_WIDTH - 48, _BAR_HEIGHT + 7
        zero_x, *_ = positions = [left + (right - left) * axis.normalize_value(x) for x in edges]
        elements: list[Markup] = []
        top, heading = 0, ""

        def render_row(step: WaterfallStep, start_x: float, end_x: float, colour: str) -> Markup:
            indent = 10 if step.heading else 0
            label = truncate_text(step.label, int((left - indent) / CHARACTER_WIDTH))
            bar = {"x": min(start_x, end_x), "width": max(abs(end_x - start_x), 1.0)}
            return render_element(
                "g",
                render_text(indent, top + 13, label),
                render_element("rect", y=top + 2, height=_BAR_HEIGHT, fill=colour, **bar),
                render_text(CHART_WIDTH, top + 13, step.value_text, "end"),
                font_weight=700 if step is self.total else 400,
            )

        for step, (start_x, end_x) in zip(self.steps, pairwise(positions), strict=True):
            if step.heading not in ("", heading):
                heading = step.heading
                text = render_text(0, top + 13, heading, fill=MUTED_COLOUR)
                elements.append(render_element("g", text, font_weight=700))
                top += row_height
            elements.append(render_row(step, start_x, end_x, PALETTE[step.value < 0]))
            top += row_height
        elements.append(render_polyline([(0, top + 2), (CHART_WIDTH, top + 2)], MUTED_COLOUR))
        top += 5
        elements.append(render_row(self.total, zero_x, positions[-1], TEXT_COLOUR))
        zero_line = render_polyline([(zero_x, 0), (zero_x, top + row_height)], GRID_COLOUR)
        return render_image(title, top + row_height, [zero_line, *elements])


@dataclass(frozen=True)
class Series:
    label: str
    points: Sequence[Point]
    colour: str = TEXT_COLOUR
    marker_index: int | None = None
    dash_pattern: str = "none"
    width: float = 1.6

    @classmethod
    def from_palette(cls, style_index: int, label: str, points: Sequence[Point]) -> Series:
        """Build a series with the colour and the marker at `style_index`."""
        return cls(label, points, PALETTE[style_index], style_index)

    @classmethod
    def build_reference_line(
        cls, label: str, points: Sequence[Point], dash_pattern: str = "6 4"
    ) -> Series:
        return cls(label, points, MUTED_COLOUR, dash_pattern=dash_pattern, width=1.3)


@dataclass(frozen=True)
class LineChart:
    x_axis: Axis
    y_axis: Axis
    series: Sequence[Series]

    def render_svg(self, title: str) -> Markup:
        x_axis, y_axis = self.x_axis, self.y_axis
        left = 10 + CHARACTER_WIDTH * max(len(label) for _, label in y_axis.ticks)
        right = CHART_WIDTH - 4 - CHARACTER_WIDTH * len(x_axis.ticks[-1][1]) / 2
        bottom = 28 + _PLOT_HEIGHT

        def project_point(x: float, y: float) -> Point:
            return (
                left + (right - left) * x_axis.normalize_value(x),
                bottom - _PLOT_HEIGHT * y_axis.normalize_value(y),
            )

        elements = [render_text(0, 13, y_axis.title, fill=MUTED_COLOUR)]
        for value, label in y_axis.ticks:
            _, y = project_point(x_axis.low, value)
            colour = MUTED_COLOUR if value == 0 else GRID_COLOUR
            elements.append(render_polyline([(left, y), (right, y)], colour))
            elements.append(render_text(left - 6, y + 4, label, "end", MUTED_COLOUR))
        for value, label in x_axis.ticks:
            x, _ = project_point(value, y_axis.low)
            elements.append(render_polyline([(x, bottom), (x, bottom + 4)], MUTED_COLOUR))
            elements.append(render_text(x, bottom + 17, label, "middle", MUTED_COLOUR))
        elements.append(
            render_text((left + right) / 2, bottom + 35, x_axis.title, "middle", MUTED_COLOUR)
        )
        # Draw in descending stroke width, so that a thin line is not covered by a wide one.
        for series in sorted(self.series, key=lambda series: -series.width):
            points = [project_point(*point) for point in series.points]
            elements += _render_series(series, points, points)

        # The legend, wrapped to the chart width.
        x, y = 0.0, bottom + 57
        for series in self.series:
            label = truncate_text(series.label, 52)
            entry_width = 32 + CHARACTER_WIDTH * len(label)
            if x and x + entry_width > CHART_WIDTH:
                x, y = 0.0, y + _LEGEND_ROW_HEIGHT
            elements += _render_series(series, [(x, y - 4), (x + 26, y - 4)], [(x + 13, y - 4)])
            elements.append(render_text(x + 31, y, label))
            x += entry_width + 16
        return render_image(title, y + 6, elements)


@dataclass(frozen=True)
class ScatterChart(LineChart):
    """The markers of each series, without lines between them."""

    def render_svg(self, title: str) -> Markup:
        series = [replace(series, width=0) for series in self.series]
        return LineChart(self.x_axis, self.y_axis, series).render_svg(title)


def _render_series(
    series: Series, line_points: list[Point], marker_points: list[Point]
) -> Iterator[Markup]:
    yield render_polyline(line_points, series.colour, series.width, series.dash_pattern)
    if series.marker_index is not None:
        for x, y in marker_points:
            yield render_marker(x, y, series.marker_index, series.colour)


@dataclass(frozen=True)
class IntervalPlot:
    """An estimate and its confidence interval in a table cell, with a vertical reference line."""

    axis: Axis
    value: float
    low: float
    high: float
    reference_value: float = 0.0

    def render_svg(self) -> Markup:
        def format_position(value: float) -> str:
            return f"{4 + 92 * min(max(self.axis.normalize_value(value), 0), 1):.1f}%"

        def render_segment(low: float, high: float, colour: str, width: int) -> Markup:
            endpoints = {"x1": format_position(low), "x2": format_position(high)}
            return render_element(
                "line", y1=8, y2=8, stroke=colour, stroke_width=width, **endpoints
            )

        reference_x = format_position(self.reference_value)
        return render_element(
            "svg",
            render_segment(self.axis.low, self.axis.high, GRID_COLOUR, 1),
            render_element("line", x1=reference_x, x2=reference_x, y1=0, y2=16, stroke=TEXT_COLOUR),
            render_segment(self.low, self.high, PALETTE[0], 2),
            render_element("circle", cx=format_position(self.value), cy=8, r=4, fill=PALETTE[0]),
            height=16,
            aria_hidden="true",
        )
