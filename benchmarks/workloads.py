"""Writes the exports and audit files of the command benchmarks. Call these in a subprocess."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xlsxwriter
from calls import FEATURES
from payrolls import SHAPES, generate_payroll, generate_typical_payroll, write_audit
from timing import MAX_EXCEL_ROWS

REPAIR = {"kind": "repair", "protected": "sex", "features": FEATURES, "id": "id"}
RULE = {"rule": {"weights": {"rating": 1}, "pass_mark": 70}}
OUTCOME = {"outcome": {"column": "promoted", "favourable": 1}}
SELECTION = {"kind": "selection", "protected": "sex"} | OUTCOME
MANAGER_SPAN = 50


def generate_staff(headcount: int, **options: Any) -> pd.DataFrame:
    """Return a typical payroll with ids, two features, and a decision that follows the rating."""
    frame = generate_typical_payroll(headcount, seed=headcount, **options)
    rng = np.random.default_rng(headcount)
    return frame.assign(
        id=rng.permutation(headcount) + 1,
        tenure=rng.gamma(2, 4, headcount).round(1),
        rating=rng.normal(60 + 4 * (frame.sex == "M"), 12).round(),
        promoted=lambda frame: (frame.rating + rng.normal(0, 10, headcount) > 70).astype(int),
    )


def draw_labels(frame: pd.DataFrame, label_count: int, seed: int = 1) -> Any:
    labels = pd.array([f"L{index}" for index in range(label_count)], dtype="str")
    return labels.take(np.random.default_rng(seed).integers(label_count, size=len(frame)))


def write_payroll(directory: Path, headcount: int, category_count: int) -> Path:
    return write_audit(directory, generate_payroll(headcount, category_count))


def write_staff(directory: Path, headcount: int) -> Path:
    return write_audit(directory, generate_staff(headcount), columns={"id": "id"})


def write_repair(directory: Path, row_count: int, decision: str, stratum_count: int = 0) -> Path:
    frame, settings = (
        generate_staff(row_count),
        REPAIR | {"rule": RULE, "outcome": OUTCOME}[decision],
    )
    if stratum_count:
        frame["site"], settings["within"] = draw_labels(frame, stratum_count), "site"
    return write_audit(directory, frame, decision, **settings)


def write_feature_inputs(directory: Path, headcount: int) -> None:
    frame = generate_staff(headcount)
    frame["manager"] = draw_labels(frame, max(headcount // MANAGER_SPAN, 2))
    frame.to_parquet(directory / "frame.parquet")
    (directory / "job.txt").write_text(frame.job.mode()[0])
    write_audit(directory, frame, columns={"id": "id", "attributes": ["manager"]})
    if headcount <= MAX_EXCEL_ROWS:
        with xlsxwriter.Workbook(directory / "frame.xlsx", {"constant_memory": True}) as workbook:
            sheet = workbook.add_worksheet()
            for index, row in enumerate([frame.columns, *frame.itertuples(index=False)]):
                sheet.write_row(index, 0, row)
    # A month later, 2% have left and every tenth person has had a raise.
    later = frame[frame.id % 50 > 0]
    later = later.assign(pay=(later.pay * np.where(later.id % 10 == 1, 1.03, 1)).round(2))
    write_audit(directory, later, "later")
    _write_audit_with_every_option(directory, frame)
    for stem, settings in {
        "rule": REPAIR | RULE,
        "outcome": REPAIR | OUTCOME,
        "joint": REPAIR | OUTCOME | {"method": "joint"},
        "selection": SELECTION,
    }.items():
        write_audit(directory, frame, stem, **settings)


def _write_audit_with_every_option(directory: Path, frame: pd.DataFrame) -> None:
    rng, headcount = np.random.default_rng(0), len(frame)
    fte = rng.choice([1, 1, 0.8, 0.5], headcount)
    frame = frame.assign(
        pay=(frame.pay * fte).round(2),
        hours=40 * fte,
        bonus=rng.exponential(900, headcount).round() * frame.promoted,
        points=200 + pd.factorize(frame.job)[0] % 300,
        age=(22 + frame.tenure + rng.integers(20, size=headcount)).clip(upper=70).round(),
        service=frame.tenure.clip(upper=40),
        education=rng.integers(1, 9, headcount),
        level=rng.integers(1, 5, headcount),
        position=rng.integers(1, 6, headcount),
    )
    logib = {name: name for name in ("age", "service", "education", "position")}
    write_audit(
        directory,
        frame,
        "everything",
        columns={
            "id": "id",
            "hours": "hours",
            "variable": "bonus",
            "factors": "tenure",
            "job_value": "points",
        },
        method="threshold",
        limits={"budget": "0.5%", "max_raise": "10%"},
        pairs=True,
        filings={
            "uk": {"ordinary_pay": ["pay"], "bonus": ["bonus"]},
            "logib": logib | {"skill_level": "level"},
        },
    )


type Workload = tuple[pd.DataFrame, dict[str, Any]]


def _generate_pay_shape(name: str, row_count: int) -> Workload:
    generate, settings = SHAPES[name]
    return generate(row_count), settings


def _generate_labelled(label_count: int, settings: dict[str, Any], row_count: int) -> Workload:
    frame = generate_staff(row_count)
    return frame.assign(label=draw_labels(frame, label_count)), settings


def _generate_factors(factor_count: int, row_count: int) -> Workload:
    rng = np.random.default_rng(2)
    factors = {f"x{n}": rng.normal(50, 10, row_count).round(1) for n in range(factor_count)}
    frame = pd.concat([generate_typical_payroll(row_count), pd.DataFrame(factors)], axis="columns")
    return frame, {"columns": {"factors": [*factors]}}


SHAPE_GENERATORS: dict[str, Callable[[int], Workload]] = {
    **{name: partial(_generate_pay_shape, name) for name in SHAPES},
    "50 groups": partial(
        _generate_labelled,
        50,
        {"columns": {"group": "label"}, "groups": {f"L{n}": [f"L{n}"] for n in range(50)}},
    ),
    "A factor of 900 levels": partial(_generate_labelled, 900, {"columns": {"factors": "label"}}),
    "100 factors": partial(_generate_factors, 100),
    "200 entities": partial(_generate_labelled, 200, {"columns": {"entity": "label"}}),
    "Repair, 400 strata": partial(_generate_labelled, 400, REPAIR | OUTCOME | {"within": "label"}),
    "Repair, 50 groups": partial(_generate_labelled, 50, REPAIR | OUTCOME | {"protected": "label"}),
    "Repair, a feature of 5,000 levels": partial(
        _generate_labelled, 5000, REPAIR | OUTCOME | {"features": [*FEATURES, "label"]}
    ),
    "Selection, 400 strata": partial(_generate_labelled, 400, SELECTION | {"within": "label"}),
}


def list_shapes() -> list[str]:
    return list(SHAPE_GENERATORS)


def write_shape(directory: Path, name: str, row_count: int) -> Path:
    frame, settings = SHAPE_GENERATORS[name](row_count)
    return write_audit(directory, frame, **settings)
