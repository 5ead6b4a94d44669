"""Queries on the stored runs of a pay audit: summary, explanation, letters, diff and workbook."""

from pathlib import Path


def read_query(name: str) -> str:
    """Return the text of `sql/<name>.sql`."""
    return (Path(__file__).with_name("sql") / f"{name}.sql").read_text(encoding="utf-8")
