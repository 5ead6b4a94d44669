"""The configuration models that every audit kind shares."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator

from evenhand.config.database import DatabaseInput
from evenhand.errors import SettingsError

_UNSTORED_KEYS = ("input", "schedule", "timezone", "readable_by", "scheduler", "depends_on")


def wrap_in_list(value: Any) -> Any:
    """Accept a single item wherever a list is expected."""
    return value if isinstance(value, list | tuple) else [value]


def _convert_number_to_text(value: Any) -> Any:
    return str(value).removesuffix(".0") if isinstance(value, int | float) else value


type Label = Annotated[str, BeforeValidator(_convert_number_to_text)]
type Labels = Annotated[tuple[Label, ...], BeforeValidator(wrap_in_list)]
type NonEmptyLabels = Annotated[
    tuple[Label, ...], BeforeValidator(wrap_in_list), Field(min_length=1)
]


class ConfigModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class RowOptions(ConfigModel):
    """The row filters, the handling of invalid rows, and the decimal separator."""

    include: dict[Label, NonEmptyLabels] = {}
    exclude: dict[Label, NonEmptyLabels] = {}
    on_invalid: Literal["block", "set_aside"] = "block"
    decimal: Literal[".", ","] | None = None


class ReaderOptions(ConfigModel):
    """How to read the table in an export. An option that is None is detected from the file."""

    sheet: Label | None = None
    header_row: int | None = Field(None, ge=1)
    hidden_rows: Literal["include", "exclude"] | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None

    @field_validator("encoding")
    @classmethod
    def _validate_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except LookupError:
            raise ValueError("is not an encoding. Try utf-8, utf-16 or windows-1252") from None
        return name


@dataclass(frozen=True)
class SideInput:
    """A small table that an audit reads beside its export."""

    path: Path  # relative to the audit file
    columns: tuple[str, ...]
    numeric_columns: tuple[str, ...] = ()
    optional_columns: tuple[str, ...] = ()


class AuditConfig(RowOptions, ReaderOptions):
    """The keys of an audit file. Each audit kind adds its own in a subclass."""

    kind: str
    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")
    title: Label | None = Field(None, min_length=1, max_length=120)
    input: Path | DatabaseInput
    schedule: str | None = None
    timezone: str = "UTC"
    seed: int = Field(0, ge=0, lt=2**32)
    min_cell_size: int = Field(5, ge=1)
    readable_by: Literal["owner", "group"] = "owner"
    scheduler: str | None = None
    depends_on: Labels = ()

    @field_validator("input", mode="before")
    @classmethod
    def _parse_input(cls, value: Any) -> Any:
        """Choose the union's member here, so that an error names one form and quotes no URL."""
        if isinstance(value, dict):
            return DatabaseInput.model_validate(value)
        if isinstance(value, Path | DatabaseInput) or (
            isinstance(value, str) and "://" not in value
        ):
            return value
        raise ValueError("should be a path, or {database: FILE_OR_URL, query: SQL}")

    @field_validator("depends_on")
    @classmethod
    def _validate_asset_keys(cls, asset_keys: tuple[str, ...]) -> tuple[str, ...]:
        for asset_key in asset_keys:
            if not re.fullmatch(r"[\w.-]+(/[\w.-]+)*", asset_key, re.ASCII):
                raise ValueError(
                    f"{asset_key!r} is not an asset key, such as hr/payroll_extract. Use letters, "
                    "digits, _, . and -, with / between the parts"
                )
        return tuple(dict.fromkeys(asset_keys))

    @field_validator("schedule")
    @classmethod
    def _validate_schedule(cls, cron_expression: str | None) -> str | None:
        if cron_expression is not None:
            # Imported lazily: Dagster is slow to import, and most audits have no schedule.
            from dagster._utils.schedules import is_valid_cron_string

            if not is_valid_cron_string(cron_expression):
                raise ValueError('is not a cron line, such as "0 6 1 * *" for 06:00 on the 1st')
        return cron_expression

    @field_validator("timezone")
    @classmethod
    def _validate_timezone(cls, name: str) -> str:
        try:
            return ZoneInfo(name).key
        except KeyError, ValueError, OSError:
            raise ValueError("is not a time zone, such as Europe/Stockholm") from None

    def get_used_columns(self) -> tuple[str, ...]:
        """Return the distinct input columns that the audit reads. No other column is stored."""
        raise NotImplementedError

    def get_numeric_columns(self) -> tuple[str, ...]:
        """Return the used columns that may be parsed as numbers."""
        raise NotImplementedError

    def get_screened_labels(self) -> Mapping[str, Collection[str]]:
        """Return, by topic, the case-folded labels for which the unused columns are screened."""
        return {}

    def get_side_inputs(self) -> Mapping[str, SideInput]:
        """Return the side inputs, by their key in the audit file."""
        return {}

    def find_side_files(self, audit_file: Path) -> dict[str, Path]:
        """Return the path of each side input, or raise SettingsError for one that is missing."""
        paths = {}
        for key, side_input in self.get_side_inputs().items():
            path = paths[key] = audit_file.parent / side_input.path.expanduser()
            if not path.is_file():
                raise SettingsError(
                    f"{audit_file}: `{key}` names no file: {path}. Paths are relative to the "
                    "audit file."
                )
        return paths

    def dump_result_settings(self) -> dict[str, Any]:
        """Return the resolved settings that affect the results of a run, as JSON values."""
        return self.model_dump(mode="json", exclude={"title", *_UNSTORED_KEYS})

    def dump_stored_settings(self) -> dict[str, Any]:
        """Return the settings that a run stores: those of its results, and `title` if set."""
        return self.dump_result_settings() | ({"title": self.title} if self.title else {})
