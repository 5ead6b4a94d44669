"""A letter template that an employer wrote, compiled and rendered in Jinja's sandbox."""

import traceback
from dataclasses import fields
from pathlib import Path
from typing import Any

from jinja2 import FunctionLoader, StrictUndefined, TemplateNotFound, TemplateSyntaxError
from jinja2.exceptions import SecurityError, UndefinedError
from jinja2.sandbox import SandboxedEnvironment

from evenhand.errors import SettingsError
from evenhand.pay.queries.article7 import AuditDescription, PayRow, Worker, WorkerAnswer

_VARIABLE_NAMES = ", ".join(field.name for field in fields(WorkerAnswer))
_FIELD_NAMES: dict[type, set[str]] = {
    record_type: {field.name for field in fields(record_type)}
    for record_type in (AuditDescription, Worker, PayRow)
}
_REMEDIES: dict[type[Exception], str] = {
    UndefinedError: f"Check the spelling. The variables are {_VARIABLE_NAMES}, and "
    "`evenhand letters --print-template` lists their fields.",
    SecurityError: "A template can read only its variables. Remove that expression.",
    TemplateNotFound: "A template cannot load another file. Copy that file's text into it.",
}


def format_number(
    value: float | None,
    decimals: int = 2,
    decimal: str = ".",
    thousands: str = ",",
    trim: bool = False,
) -> str:
    """Format `value` with `decimals` places and the given separators. `trim` drops final zeros."""
    if value is None:
        raise ValueError("`number` got none, which is an amount that is unknown or not shown")
    # `float` raises UndefinedError for a misspelt name, where formatting would raise TypeError.
    text = f"{float(value):z,.{decimals}f}".replace("-", "−")
    integer_part, _, fraction = text.partition(".")
    fraction = fraction.rstrip("0") if trim else fraction
    return integer_part.replace(",", thousands) + (decimal + fraction if fraction else "")


class _LetterSandbox(SandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """Skip the safety checks for the answer's own fields. They take half of the render time."""
        if attribute in _FIELD_NAMES.get(type(obj), ()):
            return getattr(obj, attribute)
        return super().getattr(obj, attribute)


class LetterTemplate:
    """The template in `path`. Each method raises SettingsError for a fault in it."""

    def __init__(self, path: Path) -> None:
        self._path, source = path, _read_source(path)
        environment = _LetterSandbox(
            # The file name marks the template's frames in a traceback.
            loader=FunctionLoader(lambda name: (source, name, None) if name == str(path) else None),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters["number"] = format_number
        try:
            self._template = environment.get_template(str(path))
        except TemplateSyntaxError as error:
            cause = str(error.message).rstrip(".")
            raise SettingsError(
                f"{path}, line {error.lineno}: {cause}. Correct the Jinja syntax."
            ) from None

    def render_letter(self, answer: WorkerAnswer) -> bytes:
        """Return the letter for `answer` in UTF-8."""
        try:
            return self._template.render(vars(answer)).encode(errors="replace")
        except Exception as error:  # A template's expression can raise any exception.
            raise SettingsError(self._describe_error(error, answer.worker.id)) from None

    def _describe_error(self, error: Exception, person_id: str) -> str:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {x.lineno}" for x in frames if x.filename == str(self._path)]
        remedy = _REMEDIES.get(
            type(error), "Correct the expression, and test an amount with `is none` before use."
        )
        cause = f"it loads {error}" if isinstance(error, TemplateNotFound) else str(error)
        return (
            f"{self._path}{''.join(lines[-1:])}: {cause.rstrip('.')} (in the letter for id "
            f"{person_id!r}). {remedy}"
        )


def _read_source(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SettingsError(
            f"The template {path} cannot be read: {error.strerror}. Check the path, or create it "
            "with `evenhand letters --print-template`."
        ) from None
    except UnicodeDecodeError as error:
        line_number = error.object.count(b"\n", 0, error.start) + 1
        raise SettingsError(
            f"{path}, line {line_number}: the text is not UTF-8. Save the file as UTF-8."
        ) from None
