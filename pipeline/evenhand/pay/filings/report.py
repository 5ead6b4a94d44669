"""The page's filing sections."""

from collections import defaultdict

from evenhand.pay import terms
from evenhand.pay.filings.config import FilingsConfig
from evenhand.pay.filings.interface import SEXES, EntityResults
from evenhand.pay.report.categories import read_category_summary
from evenhand.pay.report.entities import MAX_LISTED_ENTITIES, select_visible_entities
from evenhand.pay.report.headcounts import Headcounts
from evenhand.reporting.context import ReportContext
from evenhand.reporting.disclosure import Precision
from evenhand.reporting.document import Section
from evenhand.reporting.formatting import SUPPRESSED_TEXT, null_to_nan

_LOCATION = "the Indicators sheet of the exported workbook, and the indicators view"
_WITHHELD = Precision(is_exact=False)


def build_filing_sections(context: ReportContext) -> list[Section]:
    filings = FilingsConfig.model_validate(context.settings.get("filings") or {}).get_filings()
    if not filings:
        return []
    values: dict[str | None, dict[tuple[str, str | None, str], float]] = defaultdict(dict)
    for row in context.read_table("indicators"):
        if row["stage"] == "before":
            key = row["indicator"], row["group_name"] and row["group_name"].lower(), row["scope"]
            values[row["entity"]][key] = null_to_nan(row["value"])
    headcounts, disclosure = Headcounts.read(context), context.disclosure
    sizes = {
        entity: [int(figures.get(("headcount", sex, "all"), 0)) for sex in SEXES]
        for entity, figures in values.items()
    }
    entity_rows = [
        {"entity": entity, "headcount_a": women, "headcount_b": men}
        for entity, (women, men) in sizes.items()
        if entity is not None
    ]
    categories = read_category_summary(context, headcounts)
    visible_entities = select_visible_entities(entity_rows, headcounts, categories)

    def build_results(entity: str | None) -> EntityResults:
        precision = _WITHHELD
        if entity is None and headcounts.is_gap_visible:
            precision = headcounts.gap_precision
        elif entity is not None and entity in visible_entities:
            precision = disclosure.get_precision(headcounts.group_pair, "pay", "entity", [entity])
        return EntityResults(entity or terms.WHOLE_EMPLOYER, values[entity], disclosure, precision)

    sections = []
    for name, filing in filings.items():
        entities = [x for x in values if (f"{name}_headcount", SEXES[0], "all") in values[x]]
        entities.sort(key=lambda entity: (-sum(sizes[entity]), entity or ""))
        tables = [
            table
            for entity in entities[:MAX_LISTED_ENTITIES]
            for table in filing.build_tables(build_results(entity))
        ]
        notes = []
        if any(cell.text == SUPPRESSED_TEXT for x in tables for row in x.rows for cell in row):
            notes.append(
                f"“{SUPPRESSED_TEXT.capitalize()}” marks a figure that rests on few people, or "
                "that would give their pay away beside another figure or an earlier run."
            )
        if (omitted_count := len(entities) - MAX_LISTED_ENTITIES) > 0:
            notes.append(f"Smaller entities left out: {omitted_count:,}.")
        notes.append(f"Every figure is in the confidential outputs: {_LOCATION}.")
        sections.append(Section(filing.title, [filing.introduction], tables=tables, notes=notes))
    return sections
