"""Reads exported workbooks with openpyxl, which shares no code with their writer."""

import openpyxl


def read_cells(sheet):
    """Return each row after the header as a dictionary of cells by header."""
    header, *body = sheet.iter_rows()
    return [{name.value: cell for name, cell in zip(header, row, strict=True)} for row in body]


def read_values(sheet):
    return [{name: cell.value for name, cell in row.items()} for row in read_cells(sheet)]


def read_view_values(path, title):
    """Return the rows of a sheet by the names that the Columns sheet gives their SQL columns."""
    workbook = openpyxl.load_workbook(path)
    names = {
        row["Column"]: row["In SQL"].partition(".")[2]
        for row in read_values(workbook["Columns"])
        if row["Sheet"] == title and row["In SQL"]
    }
    return [
        {name: row[header] for header, name in names.items()}
        for row in read_values(workbook[title])
    ]
