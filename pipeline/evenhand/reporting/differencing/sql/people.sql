-- The people of the current run and of each run in `near_paths`. Tables with a row for each person
-- hold numbers only: `cell` stands for the names.

CREATE OR REPLACE TEMP VIEW named_people AS
SELECT * REPLACE (coalesce(entity, '') AS entity, coalesce(category, '') AS category),
    hash(entity, hash(category, hash(group_name))) AS cell
FROM read_people(getvariable('near_paths') || getvariable('current_paths'));

CREATE OR REPLACE TEMP TABLE cell_names AS
SELECT *, hash(category, group_name) AS category_cell
FROM (SELECT DISTINCT cell, entity, category, group_name FROM named_people);

-- `run_index` is null for the current run.
CREATE OR REPLACE TEMP TABLE people AS
SELECT run_index, cell, hash(id) AS person, basic, variable, per_weekly_hour,
    compared IS NOT NULL AS is_compared, adjustment
FROM named_people LEFT JOIN earlier_runs USING (run_id);

-- Ids that mostly fail to match, such as pseudonyms drawn anew for each export, identify nobody.
CREATE OR REPLACE TEMP TABLE pairings AS
WITH current_people AS NOT MATERIALIZED (FROM people WHERE run_index IS NULL)
SELECT run_index, coalesce(2 * match_count
    >= least(person_count, (SELECT count(*) FROM current_people)), false) AS uses_ids
FROM (SELECT run_index, count(*) AS person_count FROM people WHERE run_index >= 0 GROUP BY ALL)
LEFT JOIN (
    SELECT run_index, count(*) AS match_count
    FROM people SEMI JOIN (FROM earlier_runs WHERE has_ids) USING (run_index)
    SEMI JOIN current_people USING (person) GROUP BY ALL
) USING (run_index);

CREATE OR REPLACE TEMP MACRO select_sides(with_ids) AS TABLE
SELECT people.*, false AS is_new FROM people JOIN pairings USING (run_index)
WHERE uses_ids = with_ids
UNION ALL
SELECT people.* REPLACE (pairings.run_index AS run_index), true AS is_new FROM people, pairings
WHERE people.run_index IS NULL AND uses_ids = with_ids;

CREATE OR REPLACE TEMP TABLE anonymous_keys AS FROM select_sides(false) LIMIT 0;
