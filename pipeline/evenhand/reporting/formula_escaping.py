"""The rule that keeps a spreadsheet from evaluating a CSV cell. It imports no array library."""

import re

# Both patterns are valid in Python and in RE2. Some locales evaluate the full-width signs too.
FORMULA_PATTERN = "^([ \xa0\ufeff]*[-=+@\uff0d\uff1d\uff0b\uff20\t\r\n])"
SIGNED_NUMBER_PATTERN = r"^[-+]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"
_FORMULA, _SIGNED_NUMBER = re.compile(FORMULA_PATTERN), re.compile(SIGNED_NUMBER_PATTERN)


def escape_formula(text: str) -> str:
    """Prefix an apostrophe if a spreadsheet would evaluate `text`, unless it is a signed number."""
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


def build_formula_test(expression: str) -> str:
    """Return SQL that is true where `escape_formula` would change the text `expression`."""
    return (
        f"(regexp_matches({expression}, '{FORMULA_PATTERN}') "
        f"AND NOT regexp_matches({expression}, '{SIGNED_NUMBER_PATTERN}'))"
    )
