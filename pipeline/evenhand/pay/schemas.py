"""The published tables of a pay audit."""

from evenhand.core.normalization import PERIODS
from evenhand.core.payroll import STATUS_NAMES
from evenhand.execution.table_model import PublishedTableModel, declare_column


class AdjustmentsModel(PublishedTableModel):
    """The reporting table: one row for each input row, in order.

    Amounts are as paid, in the audit's currency and period, except in the `source_` columns.
    """

    row_number: int = declare_column("The data row of the export, from 1.", nullable=False, ge=1)
    id: str = declare_column(
        "The person's id, or the row number where the audit names no id column."
    )
    category: str = declare_column(
        "The category: its `entity`, `category` and `pool` cells, or its code."
    )
    pool: str = declare_column(
        "The pool that the category borrows from; null where nothing is pooled."
    )
    group_name: str = declare_column("The person's group.")
    value: float = declare_column("Basic pay, as paid.")
    fte: float = declare_column("Share of full time; value / fte is the person's full-time pay.")
    hours: float = declare_column("Weekly hours, where the audit gives them.")
    variable: float = declare_column("The sum of the variable pay columns.")
    percentile: float = declare_column(
        "(rank - 1/2) / n of full-time pay in the own group and category.", ge=0, le=1
    )
    local_target: float = declare_column("The target that the category alone would set.")
    pooled_target: float = declare_column("The target that the pool's other categories would set.")
    target: float = declare_column("The method's target.")
    adjustment: float = declare_column(
        "The raise, after step, limits, rounding and overrides; 0 where none applies.",
        nullable=False,
    )
    adjusted_value: float = declare_column("value + adjustment.")
    relative_adjustment: float = declare_column("adjustment / value.")
    gap_part: float = declare_column(
        "The part of the adjustment that the local target accounts for; all of an override.",
        nullable=False,
    )
    pool_part: float = declare_column("The rest of the adjustment.", nullable=False)
    status: str = declare_column(
        "pooled, local, insufficient_evidence, single_group, outlier or set_aside.",
        nullable=False,
        isin=STATUS_NAMES,
    )
    reason: str = declare_column("Why the person has no target.")
    counted: bool = declare_column(
        "Whether the row counts in the whole-employer figures. True for at most one row of a "
        "person, so it selects people.",
        nullable=False,
    )
    entity: str = declare_column("The person's legal entity, where the audit names the column.")
    pay_share: float = declare_column(
        "The row's share of its person's pay; 1 unless rows are combined. The person's amounts, "
        "fte and hours are split over their rows by it.",
        ge=0,
        le=1,
    )
    pay_basis: str = declare_column(
        "The period of the row's pay in the export: year, month, week or hour.", isin=PERIODS
    )
    currency: str = declare_column("The currency of the row's pay in the export, where known.")
    source_value: float = declare_column("Basic pay as in the export, per pay_basis in currency.")
    source_adjustment: float = declare_column("The raise in the unit of source_value.")
    source_adjusted_value: float = declare_column("source_value + source_adjustment.")
    attributes: str = declare_column(
        "The row's `attributes` cells as a JSON object, read as in `attributes ->> 'manager'`."
    )
    expected_value: float = declare_column(
        "The basic pay, on the basis of value, that the category and factors predict for a member "
        "of the best-paid group."
    )
    expected_low: float = declare_column("The lower end of its 80% prediction interval.")
    expected_high: float = declare_column("The upper end of its 80% prediction interval.")
    pooled_adjustment: float = declare_column(
        "The raise under pooled, with no limits or overrides; adjustment itself where pooled is "
        "the audit's method.",
        nullable=False,
    )
    override_reason: str = declare_column("The reason of the person's override; null without one.")

    class Config:
        name = "adjustments"


class TargetsModel(PublishedTableModel):
    """Each compared category's full-time target curves, at up to 101 evenly spread percentiles."""

    category: str = declare_column(
        "The category: its `entity`, `category` and `pool` cells, or its code.", nullable=False
    )
    percentile: float = declare_column("The point of the curves.", nullable=False, ge=0, le=1)
    local_target: float = declare_column("The target that the category alone would set.")
    pooled_target: float = declare_column("The target that the pool's other categories would set.")
    target: float = declare_column(
        "The method's target; under calibrated and threshold, that of the lifted group."
    )

    class Config:
        name = "targets"


class CategoriesModel(PublishedTableModel):
    """One row for each category. Gaps are (B - A) / B on full-time pay, outliers included."""

    category: str = declare_column(
        "The category: its `entity`, `category` and `pool` cells, or its code.", nullable=False
    )
    pool: str = declare_column(
        "The pool that the category borrows from; null where nothing is pooled."
    )
    headcount: int = declare_column(
        "People in the category, outliers included.", nullable=False, ge=1
    )
    evidence_size: int = declare_column(
        "The size of the second largest group, outliers left out.", nullable=False, ge=0
    )
    local_weight: float = declare_column("The local target's weight in the blend.")
    status: str = declare_column(
        "pooled, local, insufficient_evidence or single_group.", nullable=False, isin=STATUS_NAMES
    )
    cost: float = declare_column("The sum of the adjustments.", nullable=False)
    gap_part: float = declare_column("The part of the cost that the local target accounts for.")
    pool_part: float = declare_column("The rest of the cost.")
    people_raised: int = declare_column(
        "People with an adjustment above zero.", nullable=False, ge=0
    )
    group_a: str = declare_column("Group A of the gaps.")
    group_b: str = declare_column("Group B of the gaps.")
    headcount_a: int = declare_column("People of group A.")
    headcount_b: int = declare_column("People of group B.")
    mean_gap: float = declare_column("The gap in mean total pay.")
    median_gap: float = declare_column("The gap in median total pay.")
    mean_gap_after: float = declare_column("The gap in mean total pay after the adjustments.")
    needs_assessment: bool = declare_column(
        "Whether mean_gap, in total pay, is 5% or more, in either direction.", nullable=False
    )
    variable_gap: float = declare_column("The gap in mean variable pay, among those who get any.")
    basic_gap: float = declare_column("The gap in mean basic pay.")
    gap_low: float = declare_column("The lower end of basic_gap's 95% interval.")
    gap_high: float = declare_column("The upper end of basic_gap's 95% interval.")
    p_value: float = declare_column("Student's t test on log basic pay.", ge=0, le=1)
    q_value: float = declare_column(
        "The p-value on basic pay, allowing for the number of categories tested.", ge=0, le=1
    )
    finding: str = declare_column(
        "The verdict on basic pay, without the factors: gap (q under 0.05), no_clear_gap, or "
        "too_small to say anything.",
        nullable=False,
        isin=["gap", "no_clear_gap", "too_small"],
    )
    entity: str = declare_column("The legal entity, where the audit names the column.")
    label: str = declare_column("The commonest `category_label` cell of the category's people.")
    adjusted_gap: float = declare_column(
        "The gap in mean total pay net of the factors; mean_gap without factors."
    )
    adjusted_gap_low: float = declare_column("The lower end of adjusted_gap's 95% interval.")
    adjusted_gap_high: float = declare_column("The upper end of adjusted_gap's 95% interval.")
    adjusted_p_value: float = declare_column(
        "Student's t test on log total pay net of the factors.", ge=0, le=1
    )
    adjusted_q_value: float = declare_column(
        "adjusted_p_value, allowing for the number of categories tested.", ge=0, le=1
    )
    adjusted_finding: str = declare_column(
        "The verdict on total pay net of the factors: gap (q under 0.05), no_clear_gap, or "
        "too_small to say anything.",
        nullable=False,
        isin=["gap", "no_clear_gap", "too_small"],
    )
    main_factor: str = declare_column(
        "The factor that explains most of mean_gap less adjusted_gap; null where they differ by "
        "under half a percentage point."
    )

    class Config:
        name = "categories"


class MethodCostsModel(PublishedTableModel):
    """Every method that the settings allow. The others use their default step and no limits."""

    method: str = declare_column("The method.", nullable=False)
    own: bool = declare_column("Whether it is the audit's own method.", nullable=False)
    cost: float = declare_column("The sum of its adjustments.", nullable=False)
    people_raised: int = declare_column(
        "People with an adjustment above zero.", nullable=False, ge=0
    )
    chance_cost: float = declare_column(
        "Own method and pooled: the mean unbudgeted cost with the groups shuffled."
    )
    chance_low: float = declare_column("The lower end of the shuffles' 95% range.")
    chance_high: float = declare_column("The upper end of the shuffles' 95% range.")
    p_value: float = declare_column(
        "Own method and pooled: how often chance costs as much as unbudgeted_cost.", ge=0, le=1
    )
    shuffles: int = declare_column("Own method and pooled: the number of shuffles.")
    unbudgeted_cost: float = declare_column(
        "The cost before any budget and overrides. Compare chance_cost with this.", nullable=False
    )

    class Config:
        name = "method_costs"


class CostCurveModel(PublishedTableModel):
    """The gap that remains at each budget, from nothing to the method's full cost."""

    budget: float = declare_column(
        "The amount spent, largest shortfalls first.", nullable=False, ge=0
    )
    people_raised: int = declare_column("People raised at that budget.", nullable=False, ge=0)
    remaining_cost: float = declare_column("What reaching every target would still cost.")
    mean_gap: float = declare_column(
        "The gap in mean basic full-time pay, over all categorised people."
    )
    category_gap: float = declare_column(
        "The categories' absolute gaps in it, averaged by headcount."
    )

    class Config:
        name = "cost_curve"


class GapPartsModel(PublishedTableModel):
    """The employer's gap in mean log basic pay, B less A, split into three parts that add up."""

    part: str = declare_column(
        "total, between_categories, factors or unexplained.",
        nullable=False,
        isin=["total", "between_categories", "factors", "unexplained"],
    )
    log_gap: float = declare_column("The part, in log points.")
    gap: float = declare_column("The same as a share of B's pay: 1 - exp(-log_gap).")
    standard_error: float = declare_column("Unexplained part: its standard error, in log points.")
    gap_low: float = declare_column("Unexplained part: the lower end of its 95% interval.")
    gap_high: float = declare_column("Unexplained part: the upper end of its 95% interval.")

    class Config:
        name = "gap_parts"


class FactorEffectsModel(PublishedTableModel):
    """One row for each factor: its effect on log basic pay, and its part of the employer's gap."""

    factor: str = declare_column("The column, as the audit file names it.", nullable=False)
    type: str = declare_column(
        "How it was read: number, category or years_since.",
        nullable=False,
        isin=["number", "category", "years_since"],
    )
    coefficient: float = declare_column(
        "Log points of pay for one unit or year; null for the type category, and for a factor "
        "that varies within no category."
    )
    log_gap: float = declare_column("Its part of the gap. These add up to `factors` in gap_parts.")
    gap: float = declare_column("The same as a share of B's pay: 1 - exp(-log_gap).")

    class Config:
        name = "factor_effects"


class PayComponentsModel(PublishedTableModel):
    """One row for each pay column and each of groups A and B. The means add up to total pay."""

    component: str = declare_column(
        "basic or variable.", nullable=False, isin=["basic", "variable"]
    )
    column_name: str = declare_column("The column, as the audit file names it.", nullable=False)
    group_name: str = declare_column("Group A or B.", nullable=False)
    mean_amount: float = declare_column(
        "The mean full-time amount over all of the group's people.", nullable=False
    )
    recipients: int = declare_column("People whose amount is not 0.", nullable=False, ge=0)
    sketch: str = declare_column(
        "Recipients by their amount in cents modulo 61, as JSON, for disclosure control.",
        nullable=False,
    )

    class Config:
        name = "pay_components"


class InversionsModel(PublishedTableModel):
    """One row for each person whom the raises put behind a colleague with lower expected pay.

    Amounts are full-time basic pay. Without factors there are no rows.
    """

    row_number: int = declare_column("The person's data row, from 1.", nullable=False, ge=1)
    id: str = declare_column("The person's id.")
    category: str = declare_column("The category of both.", nullable=False)
    colleague_row_number: int = declare_column(
        "The data row of the colleague who ends furthest ahead.", nullable=False, ge=1
    )
    colleague_id: str = declare_column("The colleague's id.")
    expected_pay: float = declare_column("The person's expected pay.", nullable=False)
    pay_before: float = declare_column("The person's pay before the raises.", nullable=False)
    pay_after: float = declare_column("The person's pay after them.", nullable=False)
    colleague_expected_pay: float = declare_column("Lower than expected_pay.", nullable=False)
    colleague_pay_before: float = declare_column("No higher than pay_before.", nullable=False)
    colleague_pay_after: float = declare_column("Higher than pay_after.", nullable=False)

    class Config:
        name = "inversions"


class IndicatorsModel(PublishedTableModel):
    """The figures of Article 9 of Directive (EU) 2023/970. A gap is (men - women) / men."""

    indicator: str = declare_column("The figure's name.", nullable=False)
    stage: str = declare_column(
        "before or after the adjustments.", nullable=False, isin=["before", "after"]
    )
    scope: str = declare_column("all, or a pay band from 1, the lowest, to 4.", nullable=False)
    group_name: str = declare_column("women or men for a share or a headcount; null for a gap.")
    value: float = declare_column(
        "A fraction, a number of people, or Logib's coefficient or rating."
    )
    entity: str = declare_column("The legal entity; null for the whole employer.")

    class Config:
        name = "indicators"


class PairsModel(PublishedTableModel):
    """Matched pairs of one person from each group, where the audit file asks for them."""

    category: str = declare_column(
        "The category: its `entity`, `category` and `pool` cells, or its code.", nullable=False
    )
    group_a: str = declare_column("Group A.")
    group_b: str = declare_column("Group B.")
    id_a: str = declare_column("The person of group A.")
    id_b: str = declare_column("The person of group B.")
    value_a: float = declare_column("A's full-time basic pay.", nullable=False)
    value_b: float = declare_column("B's full-time basic pay.", nullable=False)
    distance: float = declare_column(
        "How far apart they are, in percentile or in the `on` columns."
    )
    gap: float = declare_column("(value_b - value_a) / value_b.")

    class Config:
        name = "pairs"


PAY_MODELS = (
    AdjustmentsModel,
    TargetsModel,
    CategoriesModel,
    MethodCostsModel,
    CostCurveModel,
    GapPartsModel,
    FactorEffectsModel,
    PayComponentsModel,
    InversionsModel,
    IndicatorsModel,
    PairsModel,
)
