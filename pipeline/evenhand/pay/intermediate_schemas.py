"""The tables that the steps of a pay audit pass to each other, and that are not published."""

from pandera.dtypes import Int8

from evenhand.execution.table_model import TableModel, declare_column


class CheckedRecordsModel(TableModel):
    """One typed row for each input row, in order. An index is -1 where there is no entry.

    Amounts are those of the row's person, in the audit's currency and period.
    """

    row_index: int = declare_column("The data row of the export, from 0.", nullable=False, ge=0)
    id: str | None = declare_column("The person's id, where the audit names an id column.")
    category_index: int = declare_column("The row in the table of categories.", ge=-1)
    group_index: int = declare_column("The group: 0 is A and 1 is B.", ge=-1)
    reason_index: int = declare_column("The reason why the row is set aside.", ge=-1)
    value: float = declare_column("Basic pay, as paid.")
    fte: float | None = declare_column("Share of full time.", gt=0)
    hours: float | None = declare_column("Weekly hours.", gt=0)
    variable: float | None = declare_column("The sum of the variable pay columns.")
    variable_part: float | None = declare_column(
        "One of several variable pay columns.", alias=r"variable_part_\d+", regex=True
    )
    counted: bool = declare_column(
        "Whether the row stands for a person with a pay and a group.", nullable=False
    )
    entity_index: int | None = declare_column("The person's entity.", ge=-1)
    basis_index: int | None = declare_column("The row's pay basis.", ge=-1)
    currency: str | None = declare_column("The row's currency.")
    attributes: str | None = declare_column("The row's attributes, as a JSON object.")
    source_value: float | None = declare_column("The row's basic pay, as in the export.")
    conversion_factor: float | None = declare_column("The row's part of value, over source_value.")
    primary_row_index: int | None = declare_column("The row that stands for the person.", ge=0)
    pay_share: float | None = declare_column("The row's share of the person's pay.", ge=0, le=1)
    share_lower: float | None = declare_column("The sum of pay_share over their larger rows.")
    share_upper: float | None = declare_column("The same, with this row.")

    class Config:
        name = "checked_records"


class CategoryLabelsModel(TableModel):
    """One row for each category, numbered pool by pool."""

    category_index: int = declare_column("The category's number, from 0.", nullable=False, ge=0)
    category: str = declare_column("The category's name.", nullable=False)
    pool: str = declare_column("The pool's name; null where nothing is pooled.")
    entity: str = declare_column("The category's entity.")
    label: str = declare_column("The commonest `category_label` cell in the category.")

    class Config:
        name = "category_labels"


class SortedRecordsModel(TableModel):
    """The rows that are not set aside, sorted by category and pay, in partitions of whole pools."""

    category_index: int = declare_column("The row in the table of categories.", ge=0)
    pay: float = declare_column("Full-time basic pay.", nullable=False)
    group_index: Int8 = declare_column("The group: 0 is A and 1 is B.", nullable=False, ge=0)
    fte: float | None = declare_column("Share of full time.", nullable=False, gt=0)
    variable: float | None = declare_column("The sum of the variable pay columns.")
    factor_number: float | None = declare_column(
        "A numeric factor.", alias=r"factor_number_\d+", regex=True
    )
    factor_level: int | None = declare_column(
        "A categorical factor's level.", alias=r"factor_level_\d+", regex=True, ge=-1
    )
    match_value: float | None = declare_column(
        "A column of `pairs.on`.", alias=r"match_value_\d+", regex=True
    )
    row_index: int = declare_column("The data row of the export, from 0.", nullable=False, ge=0)

    class Config:
        name = "sorted_records"


class ComparedRecordsModel(TableModel):
    """The sorted records that are not outliers, by group. Every target table has this order."""

    position: int = declare_column("The row in the partition of sorted records.", ge=0)

    class Config:
        name = "compared_records"


class LocalTargetsModel(TableModel):
    """One row for each compared record."""

    percentile: float = declare_column(
        "(rank - 1/2) / n of full-time pay in the own group and category.", ge=0, le=1
    )
    local_target: float = declare_column("The full-time target that the category alone would set.")

    class Config:
        name = "local_targets"


class PooledTargetsModel(TableModel):
    """One row for each compared record. Targets are full-time pay."""

    status_code: Int8 = declare_column("The code of the record's status.", nullable=False, ge=0)
    target: float = declare_column("The method's target; null where the status gives none.")
    pooled_target: float | None = declare_column("The target of the pool's other categories.")
    local_weight: float | None = declare_column("The local target's weight in the blend.")

    class Config:
        name = "pooled_targets"


class ComputedAdjustmentsModel(TableModel):
    """One row for each compared record. Amounts are as paid."""

    row_index: int = declare_column("The data row of the export, from 0.", nullable=False, ge=0)
    status_code: Int8 = declare_column("The code of the record's status.", nullable=False, ge=0)
    percentile: float = declare_column("The percentile in the own group and category.")
    local_target: float = declare_column("The target that the category alone would set.")
    pooled_target: float = declare_column("The target of the pool's other categories.")
    target: float = declare_column("The method's target.")
    adjustment: float = declare_column("The raise.", nullable=False)
    gap_part: float = declare_column("The part that the local target accounts for.", nullable=False)

    class Config:
        name = "computed_adjustments"


class OverridesModel(TableModel):
    """One row for each override."""

    row_index: int = declare_column(
        "The data row that stands for the person.", nullable=False, ge=0
    )
    adjustment: float = declare_column("The raise, as paid.", nullable=False, ge=0)
    reason: str = declare_column("The reason in the `overrides` file.", nullable=False)

    class Config:
        name = "override_rows"


class InvertedRowsModel(TableModel):
    """The rows of `inversions`, without names and ids."""

    row_number: int = declare_column("The person's data row, from 1.", ge=1)
    colleague_row_number: int = declare_column("The colleague's data row, from 1.", ge=1)
    amount: float = declare_column(
        "A full-time amount.", alias=r"(colleague_)?(expected_pay|pay_before|pay_after)", regex=True
    )

    class Config:
        name = "inverted_rows"


class MatchedRowsModel(TableModel):
    """The rows of `pairs`, with indices in place of names and ids."""

    category_index: int = declare_column("The row in the table of categories.", ge=0)
    row_index_a: int = declare_column("The data row of the person of group A, from 0.", ge=0)
    row_index_b: int = declare_column("The data row of the person of group B, from 0.", ge=0)
    value_a: float = declare_column("A's full-time basic pay.")
    value_b: float = declare_column("B's full-time basic pay.")
    distance: float = declare_column("The distance between the two.")
    gap: float = declare_column("(value_b - value_a) / value_b.")

    class Config:
        name = "matched_rows"
