"""Spreadsheet workbooks: one module per file format, and one reader over their sparse sheets.

XLSX, XLSB and ODS are parsed here. calamine allocates a dense grid between a sheet's extreme
cells and reports neither number formats nor hidden rows. openpyxl reads only XLSX, several times
more slowly, and its streaming mode reports neither hidden rows nor merged cells.
"""

OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
ZIP_SIGNATURE = b"PK\x03\x04"
