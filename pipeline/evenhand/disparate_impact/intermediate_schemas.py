"""The tables that the steps of a selection or repair audit pass on, and do not publish."""

from evenhand.execution.table_model import TableModel, declare_column

_ROW_INDEX = "The data row of the export, from 0."
_SELECTED = "Whether the outcome is favourable, or the rule is met."
_ROW_KEY = "The bits of the hash that decides the row's lots."
_FEATURE = "A number or the code of a category; null where it is missing."


class CheckedApplicantsModel(TableModel):
    """One typed row for each input row, in order."""

    row_index: int = declare_column(_ROW_INDEX, nullable=False, ge=0)
    is_candidate: bool = declare_column(
        "Whether the row is audited, or is set aside only for lack of a group.", nullable=False
    )
    reason: str = declare_column("Why the row is set aside; null where it is not.")
    number: float | None = declare_column(
        "A numeric feature, a score, or a protected attribute that is cut.",
        alias=r"number_\d+",
        regex=True,
    )
    label: str | None = declare_column(
        "An id, group, stratum or categorical feature.", alias=r"label_\d+", regex=True
    )

    class Config:
        name = "checked_records"


class ObservedDecisionsModel(TableModel):
    """One row for each input row, in order."""

    selected: bool = declare_column(_SELECTED, nullable=False)
    truth: float | None = declare_column("1 if `truth` is favourable, 0 if not, null if unknown.")

    class Config:
        name = "observed_decisions"


class EncodedRecordsModel(TableModel):
    """The audited rows as numbers, in order."""

    group_code: int = declare_column("The group, from 0.", nullable=False, ge=0)
    stratum_code: int = declare_column("The stratum, from 0.", nullable=False, ge=0)
    row_key: int = declare_column(_ROW_KEY, nullable=False)
    selected: bool | None = declare_column(_SELECTED, nullable=False)
    feature: float = declare_column(_FEATURE, alias=r"feature_\d+", regex=True)

    class Config:
        name = "encoded_records"


class CandidatesModel(TableModel):
    """The rows on which a rule decides, in order."""

    weighted_sum: float = declare_column("The score before repair and rounding.", nullable=False)
    has_group: bool = declare_column("Whether the row is audited.", nullable=False)
    ranking_code: int = declare_column("The ranking in which it competes.", nullable=False, ge=0)
    row_key: int = declare_column(_ROW_KEY, nullable=False)

    class Config:
        name = "candidates"


class UnrepairedRowsModel(TableModel):
    """The rows whose group has too few values to be repaired."""

    row_index: int = declare_column(_ROW_INDEX, nullable=False, ge=0)

    class Config:
        name = "unrepaired_rows"


class RepairedValuesModel(TableModel):
    """What the repair adds to each input row. Its files align with those of checked_records."""

    is_unrepaired: bool = declare_column("Whether it is in unrepaired_rows.", nullable=False)
    label: str | None = declare_column(
        "As in repaired_records.", alias="group_name|stratum", regex=True
    )
    score: float | None = declare_column(
        "As in repaired_records.", alias="score(_before)?", regex=True
    )
    selected: bool | None = declare_column(
        "As in repaired_records.", alias="selected(_before)?", regex=True
    )
    rank: int | None = declare_column("As in repaired_records.", alias="rank(_before)?", regex=True)
    feature: float = declare_column(_FEATURE, alias=r"feature_\d+", regex=True)

    class Config:
        name = "repaired_values"
