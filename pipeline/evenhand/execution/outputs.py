"""What a transform returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from evenhand.execution.tables import ParquetTable
from evenhand.ingestion.findings import Finding


@dataclass(frozen=True)
class ProblemSummary:
    """One finding without any cell of the input, so that Dagster may store it."""

    check: str
    severity: str
    kind: str
    remedy: str
    column: str | None
    row_count: int
    first_lines: tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class StepOutput:
    """The base of every transform's result. Subclasses add their tables and small values.

    Publication copies each table with a `PublishedTableModel`, and each of `files`, into the run.
    """

    headline: Mapping[str, Any] = field(default_factory=dict)  # columns of the `runs` view
    warnings: Mapping[str, str] = field(default_factory=dict)  # by failed non-blocking check
    # Shown in Dagster, so it must not hold or reveal a person's pay or id.
    metadata: Mapping[str, int | float | str] = field(default_factory=dict)
    files: Mapping[str, Path] = field(default_factory=dict)  # by published name
    problems: ParquetTable | None = None
    problem_summaries: tuple[ProblemSummary, ...] = ()

    @property
    def is_blocked(self) -> bool:
        return any(summary.severity == "error" for summary in self.problem_summaries)

    def iter_tables(self) -> Iterator[ParquetTable]:
        for declared in fields(self):
            if isinstance(value := getattr(self, declared.name), ParquetTable):
                yield value


class BlockedError(Exception):
    """Raised by a transform whose input has a finding with the severity `error`."""

    def __init__(self, findings: list[Finding]) -> None:
        super().__init__("The input failed its checks.")
        self.findings = findings
