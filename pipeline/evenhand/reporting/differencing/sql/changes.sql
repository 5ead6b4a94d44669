-- Builds `changes`: what differs between the current run and each near run.

-- The general raise that applies to each cell: its own, or else the median of all.
CREATE OR REPLACE TEMP TABLE cell_raises AS
WITH overall_raises AS (
    SELECT run_index, measure, median(ratio) AS ratio, median(increment) AS increment
    FROM general_raises GROUP BY ALL
)
SELECT run_index, measure, cell, coalesce(local.ratio, overall.ratio) AS ratio,
    coalesce(local.increment, overall.increment) AS increment
FROM cell_names CROSS JOIN overall_raises AS overall
LEFT JOIN general_raises AS local USING (run_index, measure, category_cell);

-- Each join of large tables is a statement of its own: together they exceed the memory limit.
CREATE OR REPLACE TEMP TABLE repeated_people AS
SELECT run_index, person FROM paired GROUP BY ALL HAVING count(*) > 1;

CREATE OR REPLACE TEMP TABLE moves AS
SELECT run_index, person, any_value(category) FILTER (is_new_compared IS NULL) AS origin,
    any_value(category) FILTER (is_old_compared IS NULL) AS destination
FROM paired SEMI JOIN repeated_people USING (run_index, person)
JOIN cell_names USING (cell) JOIN pairings USING (run_index)
WHERE uses_ids AND (is_old_compared IS NULL OR is_new_compared IS NULL)
GROUP BY ALL HAVING count(*) = 2;

CREATE OR REPLACE TEMP TABLE changed_amounts AS
SELECT run_index, cell, measure, person, old_amount, new_amount,
    old_amount * coalesce(ratio, 1) AS scaled_amount,
    old_amount + coalesce(increment, 0) AS shifted_amount
FROM (FROM measures WHERE coalesce(old_amount, new_amount) IS NOT NULL)
LEFT JOIN cell_raises USING (run_index, measure, cell)
WHERE old_amount IS DISTINCT FROM new_amount OR old_amount != scaled_amount;

DROP TABLE paired;

-- People with one row in `paired` and the same kind of change are interchangeable, so one of them
-- stands for `person_count`. The rows of a repeated person may cancel in a sum of cells.
CREATE OR REPLACE TEMP TABLE merged_amounts AS
SELECT run_index, cell, measure, min(person) AS person,
    arg_min_null(old_amount, person) AS old_amount, arg_min_null(new_amount, person) AS new_amount,
    arg_min_null(scaled_amount, person) AS scaled_amount,
    arg_min_null(shifted_amount, person) AS shifted_amount, count(*) AS person_count
FROM (
    SELECT *, unnest(classify_change(old_amount, new_amount, scaled_amount, shifted_amount))
    FROM changed_amounts ANTI JOIN repeated_people USING (run_index, person)
)
GROUP BY run_index, cell, measure,
    is_changed, is_joiner, is_leaver, is_jump, is_unscaled, is_unshifted;

INSERT INTO merged_amounts
SELECT *, 1 FROM changed_amounts SEMI JOIN repeated_people USING (run_index, person);

DROP TABLE changed_amounts;

CREATE OR REPLACE TEMP TABLE changes AS
WITH successors AS (
    -- The leavers of a category that was renamed or merged count against its successor.
    SELECT run_index, origin AS category, mode(destination ORDER BY destination) AS successor
    FROM moves ANTI JOIN (FROM cells WHERE level = 'category') ON origin = name
    WHERE origin != '' GROUP BY ALL
)
SELECT run_index, uses_ids, person, person_count, entity, group_name, measure,
    old_amount, new_amount, scaled_amount, shifted_amount,
    if(origin IS NULL, coalesce(successor, category), category) AS category,
    origin IS NOT NULL AS has_moved
FROM merged_amounts
JOIN cell_names USING (cell)
JOIN pairings USING (run_index)
LEFT JOIN (SELECT run_index, person, origin FROM moves) USING (run_index, person)
LEFT JOIN successors USING (run_index, category);

CREATE OR REPLACE TEMP TABLE near_cells AS
SELECT run_index, subject, level, name, group_name, is_disclosed
FROM earlier_cells JOIN earlier_runs USING (run_id) WHERE is_near;
