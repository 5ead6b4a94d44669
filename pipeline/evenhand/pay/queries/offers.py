"""`predict_pay`: expected pay and its range for hires and promotions, from a stored run."""

from datetime import date

import pandas as pd

from evenhand.core.normalization import DEFAULT_FULL_TIME_HOURS, PERIODS
from evenhand.core.segments import FloatArray
from evenhand.errors import SettingsError
from evenhand.pay.config import PayAuditConfig
from evenhand.pay.queries.candidates import CandidateReader
from evenhand.pay.queries.pay_range import POSITIONS, compute_position_indices
from evenhand.pay.queries.run_config import load_pay_config
from evenhand.pay.transforms.expected_pay_file import EXPECTED_PAY_FILE, read_expected_pay
from evenhand.reporting.terminal_text import format_run_label
from evenhand.storage.runs import DamagedRunError, Run


def predict_pay(run: Run, candidates: pd.DataFrame, *, pay: str | None = None) -> pd.DataFrame:
    """Return `expected_value`, `expected_low` and `expected_high` on the index of `candidates`.

    They are full-time basic pay in the audit's currency and period, and its 80% prediction
    interval. `candidates` needs the audit's entity, category, pool and factor columns. Its group
    columns are never read. If it has a working time column of the audit, the result also has `fte`
    and the three amounts at that share, as `prorated_value`, `prorated_low` and `prorated_high`.

    `pay` names a column of amounts in the audit's currency and period, for the candidate's working
    time. It adds their `position`: below, within or above the interval.
    """
    config = load_offer_config(run)
    if not isinstance(candidates, pd.DataFrame):
        raise SettingsError(
            f"candidates must be a pandas DataFrame, not {type(candidates).__name__}."
        )
    if not isinstance(pay, str | None):
        raise SettingsError(f"pay must name a column of candidates, not be a {type(pay).__name__}.")
    stored, reader = (
        read_expected_pay(run.path / EXPECTED_PAY_FILE),
        CandidateReader(candidates, config),
    )
    category = reader.read_category_indices(stored.category_labels, stored.model.category_sizes > 0)
    factors = reader.read_factors(stored, date.fromisoformat(run.snapshot))
    result = pd.DataFrame(stored.model.predict(category, factors), index=candidates.index)

    share: FloatArray | None = None
    if working_time := reader.read_working_time():
        period = PERIODS.index(config.pay_period)
        result["fte"] = share = working_time.compute_share(
            _read_full_time_hours(run), period, period
        )
        for name in ("value", "low", "high"):
            result[f"prorated_{name}"] = result[f"expected_{name}"].to_numpy() * share
    if pay is not None:
        full_time_pay = reader.read_pay(pay) / (1.0 if share is None else share)
        low, high = result["expected_low"].to_numpy(), result["expected_high"].to_numpy()
        indices = compute_position_indices(full_time_pay, low, high)
        result["position"] = pd.Categorical.from_codes(indices, pd.Index(POSITIONS), ordered=True)
    return result


def load_offer_config(run: Run) -> PayAuditConfig:
    """Return the settings of `run`. Raise unless it has an intact model of expected pay."""
    if not isinstance(run, Run):
        raise SettingsError(
            f"run must be one run, such as run_audit(...)[-1], not a {type(run).__name__}."
        )
    config = load_pay_config(run)
    if EXPECTED_PAY_FILE not in run.files:
        cause = "it fits log pay, and some pay is not above 0. Exclude those rows"
        if "gap_parts.parquet" in run.files:
            cause = f"Evenhand {run.versions['evenhand']} stored none. Run the audit again"
        raise SettingsError(f"Run {format_run_label(run)} has no model of expected pay: {cause}.")
    if file_error := run.find_file_error(EXPECTED_PAY_FILE):
        raise DamagedRunError(run.path, file_error)
    return config


def _read_full_time_hours(run: Run) -> float:
    """Return the weekly hours of full time, which the run may have inferred from its input."""
    with run.connect() as database:
        [(hours,)] = database.execute(
            "SELECT mode(round(hours / fte, 9)) FROM adjustments"
        ).fetchall()
    return float(hours or DEFAULT_FULL_TIME_HOURS)
