-- Each combination of cells in the columns $names that some row has, in any order.
SELECT DISTINCT COLUMNS($names)
FROM raw_records
