"""The tables that every kind of audit publishes."""

from pandera.dtypes import Timestamp

from evenhand.execution.table_model import PublishedTableModel, declare_column


class RunsModel(PublishedTableModel):
    """One row for each run, blocked ones too."""

    status: str = declare_column(
        "published, or blocked where the data failed its checks.",
        nullable=False,
        isin=["published", "blocked"],
    )
    kind: str = declare_column("pay, repair or selection.", nullable=False)
    started_at: Timestamp = declare_column("When the run began, in UTC.", nullable=False)
    input_file: str = declare_column("The export's file name.")
    is_dated: bool = declare_column(
        "Whether the file's name or --snapshot gave the snapshot. If not, it is the day of the "
        "audit."
    )
    input_sha256: str = declare_column("The SHA-256 of the export.")
    side_inputs: str = declare_column(
        "The SHA-256 of each other file that the audit read, as JSON."
    )
    settings: str = declare_column("The resolved settings, as JSON.", nullable=False)
    version: str = declare_column("The version of Evenhand that made the run.", nullable=False)
    rows_read: int = declare_column("Data rows in the export.")
    rows_set_aside: int = declare_column("Rows that took no part in the comparison.")
    method: str = declare_column("Pay: the audit's own method.")
    pay_period: str = declare_column(
        "Pay: the period that every amount is for: year, month or hour."
    )
    currency: str = declare_column("Pay: the currency of every amount, where the audit names one.")
    group_a: str = declare_column("Pay: group A of every gap, which is (B - A) / B.")
    group_b: str = declare_column("Pay: group B of every gap.")
    headcount: int = declare_column("People audited: rows read less rows set aside.")
    smallest_group: int = declare_column(
        "People in the smallest group that the headline figures compare."
    )
    outliers: int = declare_column("Pay: people whose pay is too far from their peers' to compare.")
    uncompared_share: float = declare_column(
        "Pay: share of the headcount with nobody to be compared with."
    )
    payroll: float = declare_column("Pay: the headcount's summed basic pay.")
    cost: float = declare_column("Pay: the sum of the adjustments.")
    people_raised: int = declare_column("Pay: people with an adjustment above zero.")
    chance_cost: float = declare_column(
        "Pay: the mean unbudgeted cost with the groups shuffled in each category."
    )
    calibrated_cost: float = declare_column("Pay: the cost of the calibrated method.")
    threshold_cost: float = declare_column("Pay: the cost of the threshold method.")
    pooled_cost: float = declare_column("Pay: the cost of the pooled method.")
    pooled_chance_cost: float = declare_column("Pay: chance_cost, for the pooled method.")
    unbudgeted_cost: float = declare_column(
        "Pay: the cost before any budget and overrides. Compare chance_cost with this."
    )
    budget: float = declare_column("Pay: the budget, as an amount.")
    max_gap: float = declare_column(
        "Pay, under threshold: max_gap as applied, which a binding budget raises."
    )
    overrides: int = declare_column("Pay: people with an override.")
    mean_gap: float = declare_column("Pay: the employer's gap in mean total full-time pay.")
    median_gap: float = declare_column("Pay: the employer's gap in median total full-time pay.")
    budget_scale: float = declare_column("Pay: the share of each target that the budget affords.")
    level: float = declare_column("Repair: the level applied.")
    impact_ratio_before: float = declare_column(
        "Repair and selection: the lowest impact ratio in the data as given."
    )
    impact_ratio_after: float = declare_column(
        "Repair: the lowest impact ratio at the level applied."
    )
    verdict: str = declare_column("Repair: the certification at the level applied.")

    class Config:
        name = "runs"


class ProblemsModel(PublishedTableModel):
    """One row for each finding in the input."""

    line: int = declare_column(
        "The line of the export, or the row of the sheet; null for the whole file."
    )
    row_number: int = declare_column("The data row, from 1.")
    column_name: str = declare_column("The column, as the audit file names it.")
    reason: str = declare_column("What is wrong, quoting the cell.", nullable=False)
    severity: str = declare_column(
        "error blocks the run; set_aside drops the row; warning and info inform.",
        nullable=False,
        isin=["error", "set_aside", "warning", "info"],
    )
    kind: str = declare_column("What is wrong, in wording that quotes no cell.", nullable=False)
    remedy: str = declare_column("What to do about it.")

    class Config:
        name = "problems"
