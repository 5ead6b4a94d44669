"""Detection of a workbook's file format, and loading of its candidate sheets."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from xlrd import XLRDError
from xlrd.compdoc import CompDocError

from evenhand.errors import UnreadableError
from evenhand.ingestion import limits
from evenhand.ingestion.headers import normalize_header
from evenhand.ingestion.workbooks import OLE_SIGNATURE
from evenhand.ingestion.workbooks.ods import OdsWorkbook
from evenhand.ingestion.workbooks.package import Package
from evenhand.ingestion.workbooks.sheet import Workbook
from evenhand.ingestion.workbooks.xls import XlsWorkbook
from evenhand.ingestion.workbooks.xlsb import XlsbWorkbook
from evenhand.ingestion.workbooks.xlsx import XlsxWorkbook

# What the archive, XML and record parsers raise on malformed input. xlrd also uses assertions.
_PARSE_ERRORS = (
    BadZipFile, zlib.error, ParseError, struct.error, XLRDError, CompDocError, AssertionError,
    EOFError, LookupError, OSError, OverflowError, RuntimeError, TypeError, ValueError,
)  # fmt: skip


@contextmanager
def open_workbook(path: Path) -> Iterator[Workbook]:
    """Open `path`. Parse errors, also those in the `with` block, become `UnreadableError`."""
    try:
        with path.open("rb") as file:
            if file.read(len(OLE_SIGNATURE)) == OLE_SIGNATURE:
                limits.WORKBOOK_BYTES.check_size(path.stat().st_size)
                yield XlsWorkbook(path)
            else:
                yield _open_archive(ZipFile(file))
    except UnreadableError:
        raise
    except _PARSE_ERRORS:
        raise UnreadableError(
            "the workbook is damaged",
            "The workbook is damaged or incomplete, or has a password.",
            "Export it again, or open it and save it as XLSX or CSV without a password.",
        ) from None


def _open_archive(archive: ZipFile) -> Workbook:
    limits.WORKBOOK_BYTES.check_size(sum(member.file_size for member in archive.infolist()))
    package = Package(archive)
    if package.workbook_part == "xl/workbook.xml":
        return XlsxWorkbook(package)
    if package.workbook_part == "xl/workbook.bin":
        return XlsbWorkbook(package)
    if "mimetype" in archive.namelist() and b"opendocument.spreadsheet" in archive.read("mimetype"):
        return OdsWorkbook(archive)
    raise UnreadableError(
        "not a workbook",
        "The file is a ZIP archive, but not an XLSX, XLSB or ODS workbook.",
        "Unpack it, or save it as XLSX or CSV.",
    )


def match_sheet_names(workbook: Workbook, requested_name: str | None) -> list[str]:
    """Return the sheet names that match `requested_name`, or the visible ones if it is None."""
    sheet_names = list(workbook.is_visible_by_sheet)
    if requested_name is None:
        return [name for name in sheet_names if workbook.is_visible_by_sheet[name]] or sheet_names
    if requested_name in sheet_names:
        return [requested_name]
    requested_key = normalize_header(requested_name)
    if matches := [name for name in sheet_names if normalize_header(name) == requested_key]:
        return matches
    raise UnreadableError(
        "no such sheet",
        f"There is no sheet {requested_name!r}. The sheets are "
        f"{', '.join(map(repr, sheet_names))}.",
        "Set `sheet` to one of them.",
    )
