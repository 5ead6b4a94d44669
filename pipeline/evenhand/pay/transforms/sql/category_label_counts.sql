-- How many audited people of each category have each cell of the raw column $name.
SELECT category_index, cell, count(*) AS headcount
FROM records
POSITIONAL JOIN (SELECT COLUMNS([$name]) AS cell FROM raw_records)
WHERE reason_index < 0 AND row_index = COLUMNS([$person_key])
GROUP BY ALL
