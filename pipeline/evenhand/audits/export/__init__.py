"""`evenhand export`: the workbook, the raises as CSV, and a workbook for each manager."""
