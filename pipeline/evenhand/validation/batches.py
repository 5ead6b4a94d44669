"""Validation of an input in batches of rows, with the results of validating it whole.

Every batch runs the same validation code, on a `BatchResult`. That code learns a fact about the
whole input, such as a column's decimal mark, only from `resolve_fact`. A batch guesses each fact
that is not yet decided from its own rows, and is validated again if a guess proves wrong.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from evenhand.config.base import RowOptions
from evenhand.core.segments import BoolArray, IntArray
from evenhand.errors import UnreadableError
from evenhand.ingestion.findings import Finding
from evenhand.ingestion.labels import EncodedColumn
from evenhand.validation.exclusions import InputCheck, LabelCheck, RowCounts, ValidationResult

# Whole-input facts, by their name and the number of earlier facts with that name.
type Decisions = Mapping[tuple[str, int], Any]


class BatchHaltedError(Exception):
    """Ends the validation of a batch at a fact whose decision is an `UnreadableError`."""


@dataclass(frozen=True)
class _Failure:
    """An `UnreadableError` as a decision, which can be compared."""

    arguments: tuple[Any, ...]


class _Fact(NamedTuple):
    decide: Callable[[Sequence[Any]], Any]
    summary: Any
    decision: Any  # the one that the batch used


class _RowStep(NamedTuple):
    findings: list[Finding]
    reasons: list[str]  # those that no earlier step of the batch gave


class _InputStep(NamedTuple):
    check: InputCheck[Any]
    summary: Any


@dataclass
class BatchLog:
    """What a batch contributes to the whole. Under equal decisions, all have the same steps."""

    facts: dict[tuple[str, int], _Fact] = field(default_factory=dict)
    steps: list[_RowStep | _InputStep] = field(default_factory=list)

    def agrees_with(self, decisions: Decisions) -> bool:
        return all(fact.decision == decisions[key] for key, fact in self.facts.items())

    def raise_failure(self) -> None:
        """Raise the `UnreadableError` at which the batch halted, if it did."""
        for fact in self.facts.values():
            if isinstance(fact.decision, _Failure):
                raise UnreadableError(*fact.decision.arguments)


class BatchResult(ValidationResult):
    """The state of the input's rows at `row_indices`, and the `log` of their validation."""

    def __init__(self, row_indices: IntArray, options: RowOptions, decisions: Decisions) -> None:
        super().__init__(len(row_indices), options)
        self.row_indices, self.log = row_indices, BatchLog()
        self._decisions = decisions
        self._name_counts: Counter[str] = Counter()

    def get_input_rows(self, rows: IntArray) -> IntArray:
        return self.row_indices[rows]

    def resolve_fact[S, D](self, name: str, decide: Callable[[Sequence[S]], D], summary: S) -> D:
        key = (name, self._name_counts[name])
        self._name_counts[name] += 1
        decision: D = (
            self._decisions[key] if key in self._decisions else _apply_decision(decide, [summary])
        )
        self.log.facts[key] = _Fact(decide, summary, decision)
        if isinstance(decision, _Failure):
            raise BatchHaltedError
        return decision

    def check_input[S](self, check: InputCheck[S], summary: S) -> None:
        self.log.steps.append(_InputStep(check, summary))

    def exclude_rows(self, *arguments: Any, **keywords: Any) -> None:
        with self._log_step():
            super().exclude_rows(*arguments, **keywords)

    def record_violation(self, *arguments: Any, **keywords: Any) -> None:
        with self._log_step():
            super().record_violation(*arguments, **keywords)

    def record_input_error(self, *arguments: Any, **keywords: Any) -> None:
        with self._log_step():
            super().record_input_error(*arguments, **keywords)

    @contextmanager
    def _log_step(self) -> Iterator[None]:
        finding_count, reason_count = len(self.findings), len(self.reasons)
        yield
        self.log.steps.append(_RowStep(self.findings[finding_count:], self.reasons[reason_count:]))


def _apply_decision(decide: Callable[[Sequence[Any]], Any], summaries: Sequence[Any]) -> Any:
    try:
        return decide(summaries)
    except UnreadableError as error:
        return _Failure(error.args)


def decide_facts(logs: Sequence[BatchLog]) -> Decisions:
    """Decide each fact from the summaries of the batches that reached it."""
    facts_by_key = defaultdict(list)
    for log in logs:
        for key, fact in log.facts.items():
            facts_by_key[key].append(fact)
    return {
        key: _apply_decision(facts[0].decide, [fact.summary for fact in facts])
        for key, facts in facts_by_key.items()
    }


class MergedResult(ValidationResult):
    """The findings and reasons of a whole input, from its batches' logs. It holds no row."""

    def __init__(
        self, logs: Sequence[BatchLog], row_counts: Sequence[RowCounts], options: RowOptions
    ) -> None:
        super().__init__(0, options)
        self._row_counts = RowCounts(*map(sum, zip(*row_counts, strict=True)))
        for steps in zip(*(log.steps for log in logs), strict=True):
            if isinstance(steps[0], _InputStep):
                steps[0].check([step.summary for step in steps], self)
                continue
            reasons = [*self.reasons, *(reason for step in steps for reason in step.reasons)]
            self.reasons = list(dict.fromkeys(reasons))
            if findings := [finding for step in steps for finding in step.findings]:
                rows = np.sort(np.concatenate([finding.rows for finding in findings]))
                self.findings.append(replace(findings[0], rows=rows))

    def count_rows(self) -> RowCounts:
        return self._row_counts


class RecordedChecks(ValidationResult):
    """The outcome of checks on the distinct rows of some columns, which each batch replays."""

    def __init__(self, options: RowOptions) -> None:
        super().__init__(0, options)
        self._calls: list[tuple[BoolArray | EncodedColumn, tuple[Any, ...]]] = []

    def record_violation(self, row_mask: BoolArray | None, *arguments: Any) -> None:
        if row_mask is not None:
            self._calls.append((row_mask, arguments))

    def check_labels(self, check: LabelCheck, encoded: EncodedColumn) -> None:
        self._calls.append((encoded, (check,)))

    def replay_checks(self, distinct_indices: IntArray, result: ValidationResult) -> None:
        """Apply the outcome to `result`, whose rows are the distinct rows at `distinct_indices`."""
        for subject, arguments in self._calls:
            if isinstance(subject, EncodedColumn):
                result.check_labels(arguments[0], subject.take_rows(distinct_indices))
            else:
                result.record_violation(subject[distinct_indices], *arguments)
