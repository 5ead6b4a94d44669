-- One row for each person and cell. A person who moved has two: one `old` and one `new`.
-- `is_old_compared` and `is_new_compared` are null on the side where the person is absent.
CREATE OR REPLACE TEMP TABLE paired AS
WITH keyed AS NOT MATERIALIZED (FROM select_sides(true) UNION ALL FROM anonymous_keys)
SELECT run_index, person, cell,
    old.basic AS old_basic, new.basic AS new_basic,
    old.variable AS old_variable, new.variable AS new_variable,
    old.per_weekly_hour AS old_hourly, new.per_weekly_hour AS new_hourly,
    old.is_compared AS is_old_compared, new.is_compared AS is_new_compared,
    nullif(old.adjustment, 0) AS old_adjustment, nullif(new.adjustment, 0) AS new_adjustment
FROM (FROM keyed WHERE NOT is_new) AS old
FULL JOIN (FROM keyed WHERE is_new) AS new USING (run_index, person, cell);

DROP TABLE anonymous_keys;
DROP TABLE people;

CREATE OR REPLACE TEMP VIEW measures AS
SELECT run_index, person, cell, 'basic'::measure_name AS measure,
    old_basic AS old_amount, new_basic AS new_amount FROM paired
UNION ALL SELECT run_index, person, cell, 'variable'::measure_name, old_variable, new_variable
FROM paired
UNION ALL SELECT run_index, person, cell, 'hourly'::measure_name, old_hourly, new_hourly
FROM paired
UNION ALL SELECT run_index, person, cell, 'compared'::measure_name,
    if(is_old_compared, old_basic, NULL), if(is_new_compared, new_basic, NULL) FROM paired
UNION ALL SELECT run_index, person, cell, 'adjustment'::measure_name, old_adjustment,
    new_adjustment FROM paired;

CREATE OR REPLACE TEMP VIEW stayers AS
FROM measures WHERE old_amount != 0 AND new_amount IS NOT NULL AND measure != 'adjustment';

-- The groups of a category that have enough stayers to have a general raise of their own.
CREATE OR REPLACE TEMP TABLE stayer_groups AS
SELECT run_index, measure, category_cell, sum(cell_count) AS stayer_count,
    2 * sum(unchanged_count) > stayer_count AS is_mostly_unchanged
FROM (
    SELECT run_index, measure, cell, count(*) AS cell_count,
        count_if(new_amount - old_amount = 0) AS unchanged_count
    FROM stayers GROUP BY ALL
) JOIN cell_names USING (cell)
GROUP BY run_index, measure, category_cell HAVING stayer_count >= 3;

-- An unchanged majority determines both medians. general_raises.sql adds the other groups.
CREATE OR REPLACE TEMP TABLE general_raises AS
SELECT run_index, measure, category_cell, 1::DOUBLE AS ratio, 0::DOUBLE AS increment
FROM stayer_groups WHERE is_mostly_unchanged;

DELETE FROM stayer_groups WHERE is_mostly_unchanged;
