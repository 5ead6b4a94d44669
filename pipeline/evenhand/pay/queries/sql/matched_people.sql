-- Match the counted people of the views `old_rows` and `new_rows` by id. Pay is at full time.

-- `rate_changes` has new rate / old rate for each currency whose rate differs between the runs.
CREATE TEMP MACRO select_counted(relation) AS TABLE
SELECT id, entity, group_name, status = 'set_aside' AS is_set_aside,
    if(is_set_aside, NULL, category) AS category,
    list_position(getvariable('group_pair'), group_name)::TINYINT AS group_number,
    value / fte AS basic,
    (value + coalesce(variable, 0)) / fte AS total,
    coalesce(rate_change, 1) AS rate_change,
    adjustment,
    fte / coalesce(pay_share, 1) AS person_fte
FROM query_table(relation) LEFT JOIN rate_changes USING (currency)
WHERE counted;

-- The ids of further assignments, and of rows that count in no figure. Under equal filters, a
-- row that they exclude is a person who is not employed, and so equals an absent row.
CREATE TEMP MACRO select_uncounted(relation) AS TABLE
SELECT id, fsum(adjustment) AS adjustment
FROM query_table(relation)
WHERE NOT counted AND NOT (getvariable('has_same_filters') AND is_filtered)
GROUP BY id;

-- Each person has exactly one `cause`. `old_total` and `new_total` are at the old exchange rates.
CREATE TEMP TABLE matched_people AS
SELECT
    CASE
        WHEN a.id IS NULL AND b.id IS NULL THEN 'other'
        WHEN a.id IS NULL THEN if(a_uncounted.id IS NULL, 'joiners', 'other')
        WHEN b.id IS NULL THEN if(b_uncounted.id IS NULL, 'leavers', 'other')
        WHEN a.group_name != b.group_name OR a.is_set_aside != b.is_set_aside THEN 'other'
        WHEN a.category != b.category THEN 'moves'
        ELSE 'pay_changes'
    END::ENUM('joiners', 'leavers', 'pay_changes', 'moves', 'other') AS cause,
    a.entity,
    a.group_number AS old_group_number,
    b.group_number AS new_group_number,
    a.category AS old_category,
    b.category AS new_category,
    a.basic AS old_basic,
    b.basic / b.rate_change AS new_basic,
    a.total AS old_total,
    b.total / b.rate_change AS new_total,
    a.rate_change AS old_rate_change,
    b.rate_change AS new_rate_change,
    a.adjustment + coalesce(a_uncounted.adjustment, 0) AS proposed_raise,
    a.person_fte AS old_fte
FROM select_counted('old_rows') AS a
FULL JOIN select_counted('new_rows') AS b ON a.id = b.id
LEFT JOIN select_uncounted('old_rows') AS a_uncounted ON a_uncounted.id = coalesce(a.id, b.id)
LEFT JOIN select_uncounted('new_rows') AS b_uncounted ON b_uncounted.id = a.id;

-- Each row is one person's new basic pay / old basic pay. The median of those who kept their
-- category and had no proposed raise is the general rise.
CREATE TEMP VIEW pay_growth AS
SELECT entity, new_basic / old_basic AS growth,
    cause = 'pay_changes' AND proposed_raise <= 0 AS is_reference
FROM matched_people
WHERE old_basic > 0 AND new_basic > 0;

SET VARIABLE general_growth = coalesce(
    (SELECT median(growth) FROM pay_growth WHERE is_reference),
    (SELECT median(growth) FROM pay_growth WHERE NOT getvariable('has_same_unit')),
    1
);
