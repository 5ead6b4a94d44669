"""Parsing of one number's format: sign, currency, digit grouping, decimal mark and exponent."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

type DecimalMark = Literal[".", ","]

# The space-separated symbols of each ISO 4217 currency code.
_SYMBOLS_BY_CURRENCY = {
    **dict.fromkeys(["ARS", "CLP", "COP", "MXN", "TWD"], "$"),
    **dict.fromkeys(["SEK", "NOK", "DKK", "ISK"], "kr"),
    **dict.fromkeys(["AED", "SAR", "QAR", "EGP", "MAD", "KES", "ZAR", "BGN", "RSD", "PKR"], ""),
    "USD": "$ us$", "CAD": "$ c$ ca$", "AUD": "$ a$ au$", "NZD": "$ nz$", "SGD": "$ s$",
    "HKD": "$ hk$", "BRL": "r$", "EUR": "€ euro euros", "GBP": "£", "CHF": "fr sfr",
    "JPY": "¥ ￥ 円", "CNY": "¥ ￥ 元 rmb", "INR": "₹ rs", "KRW": "₩", "PLN": "zł", "CZK": "kč",
    "HUF": "ft", "RON": "lei", "TRY": "₺", "RUB": "₽", "UAH": "₴", "ILS": "₪", "NGN": "₦",
    "PHP": "₱", "THB": "฿", "VND": "₫", "IDR": "rp", "MYR": "rm",
}  # fmt: skip
CURRENCIES_BY_SYMBOL: dict[str, set[str]] = {}
for _currency, _symbols in _SYMBOLS_BY_CURRENCY.items():
    for _symbol in (_currency.lower(), *_symbols.split()):
        CURRENCIES_BY_SYMBOL.setdefault(_symbol, set()).add(_currency)

_CURRENCY_PATTERN = "|".join(map(re.escape, sorted(CURRENCIES_BY_SYMBOL, key=len, reverse=True)))
_AFFIX_PATTERN = re.compile(
    rf"({_CURRENCY_PATTERN})(?:(?<=[a-z])\.)?|([-−–+()%])|[\s\u200b-\u200f\ufeff]", re.I
)
_NUMBER_PATTERN = re.compile(
    r"(?P<prefix>[^0-9]*?)"
    # The point in `Fr.50` is part of the currency symbol.
    r"(?P<mantissa>(?:(?<![a-z])[.,])?[0-9](?:[0-9.,'’ \xa0\u2009\u202f]*[0-9])?)"
    r"(?P<exponent>e[-+]?[0-9]{1,3})?"
    r"(?P<empty_fraction>[.,:][-–]{1,2}|[.,])?"  # 45.000,- and 45 000:-
    r"(?P<suffix>[^0-9+]*)",  # 10+ is a range, not a number
    re.I,
)
_IS_NEGATIVE_BY_SIGN = {"": False, "+": False, "-": True, "−": True, "–": True, "()": True}
_DECIMAL_MARKS: tuple[DecimalMark, ...] = (".", ",")
_UNGROUPED_PATTERNS = {mark: re.compile(rf"[0-9]*(?:[{mark}][0-9]+)?") for mark in _DECIMAL_MARKS}
# Groups of three digits or, with a decimal point only, Indian grouping such as 12,34,567.
_GROUPED_PATTERNS = {
    mark: re.compile(
        rf"(?:[1-9][0-9]{{0,2}}([^0-9{mark}])[0-9]{{3}}(?:\1[0-9]{{3}})*"
        rf"|[1-9][0-9]?(?:{lakh_separator}[0-9]{{2}})+{lakh_separator}[0-9]{{3}})"
        rf"(?:[{mark}][0-9]+)?"
    )
    for mark, lakh_separator in ((".", ","), (",", "(?!)"))
}
_MAX_NUMBER_LENGTH = 400


@dataclass(frozen=True)
class NumberFormat:
    """The format of one cell that contains a number."""

    # For each decimal mark under which the cell is valid: the UTF-8 byte offsets of its digits,
    # decimal mark and exponent.
    offsets_by_mark: dict[DecimalMark, tuple[int, ...]]
    is_negative: bool
    is_percent: bool
    currency_symbols: tuple[str, ...]

    @property
    def is_ambiguous(self) -> bool:
        """Whether the value depends on the decimal mark, as that of 45.000 does."""
        return len(set(self.offsets_by_mark.values())) > 1


def _parse_affixes(text: str) -> tuple[list[str], str] | None:
    """Return the currency symbols and the signs in `text`, or None if it has other content."""
    if _AFFIX_PATTERN.sub("", text):
        return None
    matches = _AFFIX_PATTERN.findall(text)
    currency_symbols = [symbol.lower() for symbol, _ in matches if symbol]
    return currency_symbols, "".join(sign for _, sign in matches)


def is_accounting_dash(text: str) -> bool:
    """Return whether `text` is the accounting format's placeholder for no amount, such as `$ -`."""
    affixes = _parse_affixes(text)
    return affixes is not None and affixes[1] in ("-", "–", "−")


@lru_cache(maxsize=1024)
def parse_number_format(text: str, allow_grouping: bool = True) -> NumberFormat | None:
    """Return the format of `text`, or None if it is not a number.

    If `allow_grouping` is false, thousands separators are invalid, so 1.000 and 1,000 are both 1.
    """
    if len(text) > _MAX_NUMBER_LENGTH or not (match := _NUMBER_PATTERN.fullmatch(text)):
        return None
    prefix, mantissa, exponent = match["prefix"], match["mantissa"], match["exponent"] or ""
    if not (affixes := _parse_affixes(f"{prefix} {match['suffix']}")):
        return None
    symbols, signs = affixes
    is_percent = "%" in signs
    is_negative = _IS_NEGATIVE_BY_SIGN.get(signs.replace("%", "", 1))
    if is_negative is None or not all(symbol in CURRENCIES_BY_SYMBOL for symbol in symbols):
        return None
    if is_percent and (symbols or exponent):
        return None

    may_be_grouped = allow_grouping and not is_percent and not exponent
    valid_marks = [
        mark
        for mark in _DECIMAL_MARKS
        if _UNGROUPED_PATTERNS[mark].fullmatch(mantissa)
        or (may_be_grouped and _GROUPED_PATTERNS[mark].fullmatch(mantissa))
    ]
    if match["empty_fraction"]:
        valid_marks = [mark for mark in valid_marks if mark not in mantissa]
    if len(valid_marks) == 2 and "," in mantissa and prefix.endswith(("$", "£")):
        valid_marks = ["."]  # the comma in $45,000 is a thousands separator
    if not valid_marks:
        return None
    indexed_bytes = list(enumerate((mantissa + exponent).encode(), len(prefix.encode())))
    offsets_by_mark = {
        mark: tuple(i for i, byte in indexed_bytes if chr(byte) in f"0123456789eE+-{mark}")
        for mark in valid_marks
    }
    if exponent:
        # Scientific notation has no grouping, so it is valid under both marks and implies neither.
        offsets_by_mark = dict.fromkeys(_DECIMAL_MARKS, offsets_by_mark[valid_marks[0]])
    return NumberFormat(offsets_by_mark, is_negative, is_percent, tuple(symbols))
