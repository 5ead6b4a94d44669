"""The distribution of each feature by group, before and after repair."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from evenhand.disparate_impact.report.comparisons import Comparison
from evenhand.disparate_impact.report.feature_charts import DotPlot
from evenhand.disparate_impact.report.formatting import format_rate
from evenhand.disparate_impact.report.sections import WORKBOOK_NOTE
from evenhand.disparate_impact.terms import build_column_labels
from evenhand.reporting.context import ReportContext
from evenhand.reporting.document import Figure, Section, Table

MAX_FEATURE_CHARTS = 6
MAX_FEATURE_ROWS = 20
MAX_CONTRASTS = 3
MIN_CONTRAST_DIFFERENCE = 0.05
_MISSING_LABEL = "(missing)"

type _BinKey = tuple[int, str]  # (bin index, label)
type _BinCounts = dict[tuple[str, str], int]  # headcount by (stage, group name)


@dataclass(frozen=True)
class Contrast:
    """The share of each of two groups that has a feature's value in one range or category."""

    feature: str
    bin_label: str
    shares: dict[str, float]  # by group name

    @property
    def difference(self) -> float:
        return max(self.shares.values()) - min(self.shares.values())


@dataclass(frozen=True)
class FeatureDistribution:
    feature: str
    is_numeric: bool
    bin_labels: list[str]
    shares: dict[str, dict[str, list[float]]]  # indexed by stage, group name and bin

    def find_largest_contrast(self) -> Contrast:
        """Return the category, or the range from the minimum, whose shares differ most as given."""
        bin_count = len(self.bin_labels)
        spans = (
            [slice(end) for end in range(1, bin_count)]
            if self.is_numeric
            else [slice(index, index + 1) for index in range(bin_count)]
        )
        contrasts = (
            Contrast(
                self.feature,
                _merge_labels(self.bin_labels[span], self.is_numeric),
                {name: sum(shares[span]) for name, shares in self.shares["before"].items()},
            )
            for span in spans
        )
        return max(contrasts, key=lambda contrast: contrast.difference)


def read_distributions(
    context: ReportContext, comparison: Comparison | None
) -> list[FeatureDistribution]:
    """Return the distributions in the two groups of `comparison`, largest difference first.

    Small bins are merged, and a feature that is left with one bin is omitted.
    """
    if comparison is None:
        return []
    group_names = [comparison.row["group_name"], comparison.row["reference_group"]]
    stages = ["before", "after"] if context.run_record["level"] else ["before"]
    bins_by_feature: dict[str, dict[_BinKey, _BinCounts]] = defaultdict(dict)
    headcounts: dict[str, int] = {}
    query = "FROM feature_distributions WHERE group_name IN ? ORDER BY bin"
    for row in context.fetch_rows(query, group_names):
        bin_counts = bins_by_feature[row["feature"]].setdefault((row["bin"], row["label"]), {})
        bin_counts[row["stage"], row["group_name"]] = row["people"]
        headcounts[row["group_name"]] = row["headcount"]
    dimensions = [(stage, name) for stage in stages for name in group_names]

    def build_distribution(feature: str, is_numeric: bool) -> FeatureDistribution:
        bins = bins_by_feature[feature]
        merged_bins = context.disclosure.merge_small_bins(
            list(bins), lambda key: [bins[key][dimension] for dimension in dimensions]
        )
        shares = {
            stage: {
                name: [
                    sum(bins[key][stage, name] for key in keys) / headcounts[name]
                    for keys in merged_bins
                ]
                for name in group_names
            }
            for stage in stages
        }
        labels = [_merge_labels([label for _, label in keys], is_numeric) for keys in merged_bins]
        return FeatureDistribution(feature, is_numeric, labels, shares)

    candidates = (
        build_distribution(row["feature"], row["kind"] == "numeric")
        for row in context.read_table("proxies")
    )
    return sorted(
        (candidate for candidate in candidates if len(candidate.bin_labels) > 1),
        key=lambda candidate: -candidate.find_largest_contrast().difference,
    )


def list_contrasts(
    context: ReportContext, distributions: Sequence[FeatureDistribution]
) -> list[Contrast]:
    """Return the largest contrasts, without those of features that a rule gives no weight."""
    rule = context.settings["rule"]
    is_weighted = rule and context.settings["method"] != "score"
    contrasts = (
        distribution.find_largest_contrast()
        for distribution in distributions
        if not is_weighted or rule["weights"].get(distribution.feature)
    )
    return [x for x in contrasts if x.difference >= MIN_CONTRAST_DIFFERENCE][:MAX_CONTRASTS]


def _merge_labels(labels: list[str], is_numeric: bool) -> str:
    """Return one label for adjacent bins. Numeric `labels` are "up to 1", "over 1 to 2", etc."""
    if not is_numeric or len(labels) == 1:
        return ", ".join(labels)
    if labels[-1] == _MISSING_LABEL:
        return f"{_merge_labels(labels[:-1], is_numeric)}, or missing"
    start, end = labels[0].partition(" to ")[0], labels[-1].partition(" to ")[2]
    return f"{start} to {end}" if end else "any value" if start == "up" else start


def build_features_section(
    context: ReportContext, distributions: Sequence[FeatureDistribution]
) -> Section:
    proxy_rows, labels = context.read_table("proxies"), build_column_labels(context.settings)
    figures = [
        Figure(distribution.feature, DotPlot(distribution.bin_labels, distribution.shares))
        for distribution in distributions[:MAX_FEATURE_CHARTS]
    ]
    columns = ["error_before"]
    if context.run_record["level"]:
        columns += ["error_after", "changed_share"]
    rows = [
        (row["feature"], *(format_rate(row[column]) for column in columns))
        for row in proxy_rows[:MAX_FEATURE_ROWS]
    ]
    introduction = (
        "Features are the facts that a decision rests on. The charts show how each is spread in "
        "the two groups of the first page: the closer the two marks, the more alike they are."
    )
    notes = [
        "The lower a feature's error, the more it gives the group away on its own. At 50%, it "
        "tells no more than a coin toss."
    ]
    if len(figures) < len(proxy_rows):
        notes.append(
            f"Of {len(proxy_rows):,} features, the table has {len(rows)} and the charts "
            f"{len(figures)}: those that differ most, and no chart that would single out fewer "
            f"than {context.disclosure.min_cell_size} people. {WORKBOOK_NOTE}"
        )
    table = Table.from_rows([labels[column] for column in ("feature", *columns)], rows)
    paragraphs = [introduction] if figures else []
    return Section("What gives the group away", paragraphs, figures, [table], notes)
