-- The people in ascending order of the column that $amount names.
SELECT COLUMNS([$amount]) AS amount, COLUMNS('group_index|entity_index|has_hours')
FROM people
ORDER BY amount
