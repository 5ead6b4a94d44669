"""Calling transforms. Dagster calls one for each asset; `run_pipeline` calls them without it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from inspect import signature
from typing import Any

from evenhand.errors import DataError, UnreadableError
from evenhand.execution.backends import ParquetBackend
from evenhand.execution.outputs import BlockedError, StepOutput
from evenhand.execution.problems import attach_problems
from evenhand.execution.raw_records import RawRecords
from evenhand.ingestion.findings import Finding
from evenhand.reporting.context import ReportContext
from evenhand.reporting.document import Document


@dataclass(frozen=True)
class Pipeline:
    """The transforms of one audit kind, by asset name, in topological order.

    A transform's parameter names its input: an upstream asset, or `export`, `config`,
    `snapshot_date`, `backend` or `history`, which describes the earlier snapshots.
    """

    transforms: Mapping[str, Callable[..., StepOutput]]
    build_document: Callable[[ReportContext], Document]


def call_transform(
    transform: Callable[[], StepOutput], raw_records: RawRecords | None, backend: ParquetBackend
) -> StepOutput:
    """Return the output of `transform`, or a blocked output if it rejects the data."""
    try:
        return transform()
    except BlockedError as error:
        findings = error.findings
    except UnreadableError as error:
        details: dict[str, Any] = {"detail": error.detail, "line": error.line}
        findings = [Finding("", "error", error.kind, error.remedy, error.column, **details)]
    except DataError as error:
        findings = [Finding("", "error", "the data does not suit this audit", detail=str(error))]
    return attach_problems(StepOutput(), findings, raw_records, backend)


def run_pipeline(
    pipeline: Pipeline, inputs: Mapping[str, Any], last_asset: str | None = None
) -> list[StepOutput]:
    """Return each asset's output, up to `last_asset` or the first blocked one.

    An asset that `inputs` already holds is not computed.
    """
    values, outputs = dict(inputs), []
    for name, transform in pipeline.transforms.items():
        if name not in values:
            arguments = {key: values[key] for key in signature(transform).parameters}
            values[name] = call_transform(
                partial(transform, **arguments), values.get("raw_records"), values["backend"]
            )
        outputs.append(values[name])
        if values[name].is_blocked or name == last_asset:
            break
    return outputs
