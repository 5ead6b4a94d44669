"""The charts that compare the features of two groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

from markupsafe import Markup

from evenhand.disparate_impact.report.formatting import format_rounded_rate
from evenhand.disparate_impact.terms import STAGE_LABELS
from evenhand.reporting.svg import (
    CHARACTER_WIDTH,
    CHART_WIDTH,
    GRID_COLOUR,
    MUTED_COLOUR,
    PALETTE,
    Axis,
    format_percent_tick,
    render_element,
    render_image,
    render_marker,
    render_polyline,
    render_text,
    truncate_text,
)

_GROUP_COLOURS = (PALETTE[0], "#8d98a5")  # a group and its reference, as in `BarChart`
_MAX_BAR_WIDTH = 0.55 * CHART_WIDTH


@dataclass(frozen=True)
class PairedBarChart:
    """For each label, one bar for a group's share and one for its reference group's."""

    rows: Sequence[tuple[str, Mapping[str, float]]]  # (label, share by group name)

    def render_svg(self, title: str) -> Markup:
        elements, row_height = [], 49
        for row_index, (label, shares) in enumerate(self.rows):
            top = row_index * row_height
            elements.append(render_text(0, top + 12, truncate_text(label, 56)))
            for index, (group_name, share) in enumerate(shares.items()):
                y, width = top + 17 + 13 * index, _MAX_BAR_WIDTH * share
                text = truncate_text(f"{format_rounded_rate(share)} of {group_name}", 26)
                elements += [
                    render_element("rect", y=y, width=width, height=11, fill=_GROUP_COLOURS[index]),
                    render_text(width + 5, y + 10, text, fill=MUTED_COLOUR),
                ]
        return render_image(title, len(self.rows) * row_height - 6, elements)


@dataclass(frozen=True)
class DotPlot:
    """One panel per stage and one row per bin, with a marker at each group's share."""

    bin_labels: Sequence[str]
    shares: Mapping[str, Mapping[str, Sequence[float]]]  # indexed by stage, group name and bin

    def render_svg(self, title: str) -> Markup:
        shares_by_stage = self.shares
        labels = [truncate_text(label, 24) for label in self.bin_labels]
        max_share = max(
            max(shares)
            for shares_by_group in shares_by_stage.values()
            for shares in shares_by_group.values()
        )
        axis_limit = Axis.from_values("", [0, max_share], str).high
        limit_label = format_percent_tick(axis_limit)
        left = CHARACTER_WIDTH * max(map(len, labels)) + 10
        panel_spacing = (CHART_WIDTH - left) / len(shares_by_stage)
        panel_width = panel_spacing - 16
        *row_positions, bottom = accumulate([19] * len(labels), initial=30)
        elements = [
            render_text(0, y + 4, label) for y, label in zip(row_positions, labels, strict=True)
        ]
        for panel_index, (stage, shares_by_group) in enumerate(shares_by_stage.items()):
            panel_left = left + panel_index * panel_spacing
            panel_right = panel_left + panel_width
            elements += [
                render_text(panel_left, 13, STAGE_LABELS[stage]),
                render_text(panel_left, bottom + 2, "0", fill=MUTED_COLOUR),
                render_text(panel_right, bottom + 2, limit_label, "end", MUTED_COLOUR),
                *(
                    render_polyline([(panel_left, y), (panel_right, y)], GRID_COLOUR)
                    for y in row_positions
                ),
            ]
            for group_index, shares in enumerate(shares_by_group.values()):
                # Offset each group vertically, so that the markers of equal shares do not overlap.
                y_offset, colour = 5 * group_index - 2.5, PALETTE[group_index]
                for y, share in zip(row_positions, shares, strict=True):
                    x = panel_left + panel_width * share / axis_limit
                    elements.append(render_marker(x, y + y_offset, group_index, colour))
        elements.append(render_text(left, bottom + 18, "Share of the group", fill=MUTED_COLOUR))
        for group_index, group_name in enumerate(shares_by_stage["before"]):
            x = group_index * CHART_WIDTH / 2
            elements.append(render_marker(x + 5, bottom + 33, group_index, PALETTE[group_index]))
            elements.append(render_text(x + 14, bottom + 37, truncate_text(group_name, 26)))
        return render_image(title, bottom + 43, elements)
