"""The configuration models of selection audits and repair audits."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from evenhand.config.base import (
    AuditConfig,
    ConfigModel,
    Label,
    Labels,
    NonEmptyLabels,
    wrap_in_list,
)

# The folds on which a repair audit judges its model of an `outcome`.
OUTCOME_FOLD_COUNT = 5


class ProtectedAttribute(ConfigModel):
    """A protected attribute: a column of labels, or of numbers binned at `at_most`."""

    column: Label
    at_most: Annotated[tuple[float, ...], BeforeValidator(wrap_in_list)] = ()

    @model_validator(mode="before")
    @classmethod
    def _expand_column_name(cls, raw_config: Any) -> Any:
        return {"column": raw_config} if isinstance(raw_config, str | int) else raw_config

    @field_validator("at_most")
    @classmethod
    def _sort_bin_edges(cls, bin_edges: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted(set(bin_edges)))


class PassRule(ConfigModel):
    """Selects by a weighted sum of features: those that reach `pass_mark`, or the `top` ones."""

    weights: dict[Label, float]
    pass_mark: float | None = None
    top: int | dict[Label, int] | None = None

    @field_validator("top", mode="before")
    @classmethod
    def _validate_top(cls, top: Any) -> Any:
        counts = list(top.values()) if isinstance(top, dict) else [top]
        if top is None or (
            all(str(count).isdecimal() and int(count) < 2**63 for count in counts)
            and any(map(int, counts))
        ):
            return top
        raise ValueError(
            "should be a whole number above 0, or one for each stratum, as in "
            f"{{Captain: 9, Lieutenant: 10}}, not {top!r}"
        )

    @model_validator(mode="after")
    def _require_one_cutoff(self) -> Self:
        if (self.pass_mark is None) == (self.top is None):
            raise ValueError("give either `pass_mark` or `top`, and not both")
        if isinstance(self.top, dict) and len({*map(str.lower, self.top)}) < len(self.top):
            raise ValueError("`top` names a stratum twice. Keep one")
        return self

    @field_validator("weights")
    @classmethod
    def _require_nonzero_weight(cls, weights: dict[str, float]) -> dict[str, float]:
        if not any(weights.values()):
            raise ValueError("needs a weight other than 0, as in {Oral: 0.4, Written: 0.6}")
        return weights


class RecordedOutcome(ConfigModel):
    """A column of binary outcomes, and the labels that count as favourable."""

    column: Label
    favourable: NonEmptyLabels


class ImpactAuditConfig(AuditConfig):
    """The keys that selection audits and repair audits share."""

    protected: Annotated[
        tuple[ProtectedAttribute, ...], Field(min_length=1), BeforeValidator(wrap_in_list)
    ]
    within: Labels = ()
    id: Label | None = None
    outcome: RecordedOutcome | None = None
    reference_group: dict[Label, Label] = Field(default_factory=dict)
    ignore_groups: Labels = ()
    min_group_size: int = Field(5, ge=2)

    @field_validator("reference_group", mode="before")
    @classmethod
    def _expand_reference_label(cls, reference: Any, info: ValidationInfo) -> Any:
        """Accept a label in place of `{column: label}` if there is one protected column."""
        protected = info.data.get("protected", ())
        is_label = isinstance(reference, str | int) and len(protected) == 1
        return {protected[0].column: reference} if is_label else reference

    @model_validator(mode="after")
    def _validate_distinct_roles(self) -> Self:
        role_by_column: dict[str, str] = {}
        for role, name in self._list_column_roles():
            if name in role_by_column:
                conflict = (
                    "twice"
                    if role_by_column[name] == role
                    else f"and under `{role_by_column[name]}`"
                )
                raise ValueError(f"{name!r} is listed under `{role}` {conflict}. Keep one")
            role_by_column[name] = role
        for name in self.reference_group:
            if role_by_column.get(name) != "protected":
                raise ValueError(f"`reference_group` names {name!r}. List it under `protected` too")
        return self

    def _get_columns_by_role(self) -> dict[str, Sequence[str]]:
        return {
            "id": [self.id] if self.id else [],
            "protected": [attribute.column for attribute in self.protected],
            "within": self.within,
            **self._get_input_columns_by_role(),
            "outcome": [self.outcome.column] if self.outcome else [],
        }

    def _get_input_columns_by_role(self) -> dict[str, Sequence[str]]:
        """Return the columns of the roles that only this audit kind has."""
        raise NotImplementedError

    def _list_column_roles(self) -> list[tuple[str, str]]:
        roles = self._get_columns_by_role()
        return [(role, name) for role, names in roles.items() for name in names]

    def get_numeric_columns(self) -> tuple[str, ...]:
        return tuple(attribute.column for attribute in self.protected if attribute.at_most)

    def get_used_columns(self) -> tuple[str, ...]:
        role_columns = (name for _, name in self._list_column_roles())
        return tuple(dict.fromkeys((*role_columns, *self.include, *self.exclude)))


class SelectionAuditConfig(ImpactAuditConfig):
    """Measures recorded decisions, or the share of each group above the median `score`."""

    kind: Literal["selection"] = "selection"
    score: Label | None = None
    truth: RecordedOutcome | None = None

    @model_validator(mode="after")
    def _validate_decision_source(self) -> Self:
        if (self.score is None) == (self.outcome is None):
            raise ValueError(
                "give either `outcome` (the column of decisions) or `score` (a column of "
                "numbers), and not both"
            )
        return self

    def _get_input_columns_by_role(self) -> dict[str, Sequence[str]]:
        return {
            "score": [self.score] if self.score else [],
            "truth": [self.truth.column] if self.truth else [],
        }

    def get_numeric_columns(self) -> tuple[str, ...]:
        return (*super().get_numeric_columns(), *([self.score] if self.score else []))


class RepairAuditConfig(ImpactAuditConfig):
    kind: Literal["repair"] = "repair"
    features: NonEmptyLabels
    categorical: Labels = ()
    rule: PassRule | None = None
    method: Literal["marginal", "joint", "score"] = "marginal"
    level: float | Literal["auto"] = 1.0
    path: Literal["mixture", "geometric"] = "mixture"
    ties: Literal["spread", "keep"] = "spread"

    @model_validator(mode="before")
    @classmethod
    def _apply_default_ties(cls, raw_config: Any) -> Any:
        """Default to `ties: keep` under a rule, so that random tie-breaking selects nobody."""
        return (
            {"ties": "keep", **raw_config}
            if isinstance(raw_config, dict) and raw_config.get("rule")
            else raw_config
        )

    @field_validator("level", mode="before")
    @classmethod
    def _validate_level(cls, level: Any) -> Any:
        try:
            if level == "auto" or 0 <= float(level) <= 1:
                return level
        except TypeError, ValueError:
            pass
        raise ValueError(f"should be a number from 0 to 1, or auto, not {level!r}")

    @model_validator(mode="after")
    def _validate_decision_source(self) -> Self:
        if (self.rule is None) == (self.outcome is None):
            raise ValueError(
                "give either `rule` (weights, and a pass mark or `top`) or `outcome` (the "
                "column of past decisions), and not both"
            )
        weights = self.get_rule_weights()
        for key, names in (("rule.weights", weights), ("categorical", self.categorical)):
            for name in names:
                if name not in self.features:
                    raise ValueError(f"`{key}` names {name!r}. List it under `features` too")
        for name in self.categorical:
            if name in weights:
                raise ValueError(
                    f"`rule` weighs {name!r} as a number. Remove it from `categorical`"
                )
        return self

    @model_validator(mode="after")
    def _validate_dependent_keys(self) -> Self:
        if self.method == "score" and self.rule is None:
            raise ValueError("`method: score` repairs the score of a `rule`. Give one")
        if self.rule and isinstance(self.rule.top, dict) and not self.within:
            raise ValueError("`rule.top` names strata. Name their column under `within`")
        if 0 < len(self.reference_group) < len(self.protected):
            raise ValueError(
                "a repair compares joint groups, so `reference_group` needs a label for every "
                "`protected` column"
            )
        return self

    def _get_input_columns_by_role(self) -> dict[str, Sequence[str]]:
        return {"features": self.features}

    @property
    def feature_method(self) -> Literal["marginal", "joint"]:
        """The `method` of `DisparateImpactRemover`. A score is a single feature."""
        return "marginal" if self.method == "score" else self.method

    def get_rule_weights(self) -> dict[str, float]:
        """Return the weight of each feature in `rule`. It is empty without a rule."""
        return self.rule.weights if self.rule else {}

    def get_numeric_columns(self) -> tuple[str, ...]:
        features = (name for name in self.features if name not in self.categorical)
        return (*super().get_numeric_columns(), *features)
