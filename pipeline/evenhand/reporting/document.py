"""The data model of a report. Values are suppressed and formatted before they are stored here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from evenhand.reporting.charts import Chart, IntervalPlot

# With fewer rows, equal cells are easier to read in the table than in a caption.
_MIN_ROWS_TO_COLLAPSE = 3


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""  # secondary text, rendered in <small>
    interval: IntervalPlot | None = None
    badge: str = ""  # a word that marks the cell, rendered after `detail`
    is_form_field: bool = False  # whether the reader must fill it in


@dataclass(frozen=True)
class Table:
    """A table in which the first cell of each row is the row header."""

    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    css_class: str = "figures"  # figures, wide (stacked on narrow screens), options, text, settings
    title: str = ""
    common_cells: Sequence[tuple[str, Cell]] = ()  # (heading, cell) of each collapsed column

    @classmethod
    def from_rows(
        cls,
        headings: Sequence[str],
        rows: Sequence[Sequence[str | Cell]],
        css_class: str = "figures",
        title: str = "",
    ) -> Table:
        """Build a table, wrapping each string in `rows` in a `Cell`."""
        cells = [[Cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows]
        return cls(headings, cells, css_class, title)

    def collapse_columns(self) -> Table:
        """Move each column whose cells are all equal to `common_cells`, or drop it if it is empty.

        Row headers and form fields stay, and so do the columns of a table in which none varies.
        The templates call this on every table.
        """
        if not self.headings:
            return self
        columns = list(zip(*self.rows, strict=True))
        empty = [index for index, column in enumerate(columns) if set(column) == {Cell("")}]
        candidates = [index for index in range(1, len(columns)) if index not in empty]
        constant = [
            index
            for index in candidates
            if len(self.rows) >= _MIN_ROWS_TO_COLLAPSE
            and len(set(columns[index])) == 1
            and not columns[index][0].is_form_field
        ]
        if constant == candidates:
            constant = []
        removed = {*empty, *constant} - {0}
        kept = [index for index in range(len(self.headings)) if index not in removed]
        return replace(
            self,
            headings=[self.headings[index] for index in kept],
            rows=[[row[index] for index in kept] for row in self.rows],
            common_cells=[(self.headings[index], columns[index][0]) for index in constant],
        )


@dataclass(frozen=True)
class Figure:
    title: str
    chart: Chart
    caption: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: Sequence[str] = ()
    figures: Sequence[Figure] = ()
    tables: Sequence[Table] = ()
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class KeyFigure:
    value: str
    label: str


@dataclass(frozen=True)
class Document:
    """A report. Its first page must fit one printed sheet.

    That page holds `key_figures`, `findings`, `findings_figure`, `summary_sections`, `next_steps`
    and `cautions`.
    """

    title: str
    subtitle: str
    key_figures: Sequence[KeyFigure]
    findings: Sequence[str]
    cautions: Sequence[str]
    sections: Sequence[Section]
    main_figure: Figure | None  # shown in the Dagster UI
    findings_figure: Figure | None = None  # shown beside `findings`
    summary_sections: Sequence[Section] = ()
    next_steps: Sequence[str] = ()
    appendix: Sequence[Section] = ()  # the method and the record
