"""Parsing of a column of dates, with one order of day and month for the whole column."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evenhand.core.segments import BoolArray, FloatArray

DAYS_PER_YEAR = 365.25
_TIME_PATTERN = r"[T ]+\d{1,2}:\d\d.*$"
_FULL_DATE_PATTERN = r"^\d{1,4}([./-]\d{1,2}[./-]|[ -][A-Za-z]{3,9}[ -])\d{2,4}"
# The formats apply once each separator is replaced with a space.
_FORMATS = (
    *("%Y %m %d", "%Y %m", "%m %Y", "%b %Y", "%B %Y"),
    *(f"{order} {year}" for order in ("%d %b", "%d %B", "%b %d", "%B %d") for year in ("%Y", "%y")),
)
# Cells of digits alone, by length. A five-digit number is a spreadsheet's serial day.
_FORMATS_BY_LENGTH = {4: "%Y", 8: "%Y%m%d"}
_SERIAL_DAY_ORIGIN = pd.Timestamp("1899-12-30")
_MIN_YEAR, _MAX_YEAR = 1900, 2100


@dataclass(frozen=True)
class ElapsedYears:
    values: FloatArray  # NaN where the text is not a date
    is_ambiguous: bool  # the column fits both day/month/year and month/day/year


def match_full_dates(texts: pa.Array) -> BoolArray:
    """Return a mask of the `texts` that have the form of a date with a day, month and year."""
    return np.asarray(pc.match_substring_regex(texts, _FULL_DATE_PATTERN))


def compute_years_since(texts: pa.Array, end_date: date) -> ElapsedYears:
    """Return the years from each of the distinct dates in `texts` to `end_date`."""
    cells = pd.Series(pd.array(texts, dtype="str")).str.replace(_TIME_PATTERN, "", regex=True)
    fields = cells.str.replace(r"(\d)(?:st|nd|rd|th)\b", r"\1", regex=True)
    fields = fields.str.replace(r"[\s,./-]+", " ", regex=True).str.strip()
    end = pd.Timestamp(end_date)

    def parse_fields(*formats: str, where: pd.Series | None = None) -> pd.Series:
        candidates = fields if where is None else fields.where(where)
        dates = pd.Series(pd.NaT, fields.index, dtype="datetime64[us]")
        for date_format in formats:
            if (remaining := candidates[dates.isna()].dropna()).empty:
                break
            parsed = pd.to_datetime(remaining, format=date_format, errors="coerce")
            if "%y" in date_format:  # a two-digit year is at most a year after `end_date`
                is_future = parsed > end + pd.DateOffset(years=1)
                parsed = parsed.mask(is_future, parsed - pd.DateOffset(years=100))
            dates = dates.fillna(parsed.where(parsed.dt.year.between(_MIN_YEAR, _MAX_YEAR)))
        return dates

    # A failed attempt costs as much as a parse, so dates that start with the year are left out.
    is_year_last = ~fields.str.match("[0-9]{4} ")
    day_first = parse_fields("%d %m %Y", "%d %m %y", where=is_year_last)
    # Dates with dots always start with the day.
    has_dots = cells.str.contains(".", regex=False)
    month_first = parse_fields("%m %d %Y", "%m %d %y", where=is_year_last & ~has_dots)
    is_ambiguous = day_first.count() == month_first.count() and not day_first.equals(month_first)
    dates = month_first if month_first.count() > day_first.count() else day_first
    dates = dates.fillna(parse_fields(*_FORMATS, where=dates.isna()))
    for length, date_format in _FORMATS_BY_LENGTH.items():
        dates = dates.fillna(
            parse_fields(date_format, where=cells.str.fullmatch(rf"\d{{{length}}}"))
        )
    serial_days = cells.where(cells.str.fullmatch(r"\d{5}(?:\.\d+)?")).astype(float) // 1
    dates = dates.fillna(_SERIAL_DAY_ORIGIN + pd.to_timedelta(serial_days, unit="D"))
    days = (end - dates).dt.days.to_numpy(dtype=np.float64, na_value=np.nan)
    return ElapsedYears(days / DAYS_PER_YEAR, bool(is_ambiguous))
