-- One row for each counted person in the `adjustments` files at `paths`, with full-time amounts.
CREATE OR REPLACE TEMP MACRO read_people(paths) AS TABLE
SELECT run_id, id, entity, if(status != 'set_aside', category, NULL) AS category, group_name,
    value / fte AS basic,
    nullif(variable, 0) / fte AS variable,
    (value + coalesce(variable, 0)) / hours AS per_weekly_hour,
    if(status IN ('pooled', 'local'), value / fte, NULL) AS compared,
    adjustment
FROM (
    FROM read_parquet(paths, union_by_name = true, hive_partitioning = false)
    -- Runs of version 0.1 have no `entity`, and the partitions of a build no `run_id`.
    UNION ALL BY NAME (SELECT NULL::VARCHAR AS entity, NULL::VARCHAR AS run_id LIMIT 0)
)
WHERE counted;

-- Unlike hash(), MD5 is the same in every version of DuckDB, so its results can be stored.
-- md5_number_lower() gives the same value, but takes four times as long.
CREATE OR REPLACE TEMP MACRO compute_digest(text) AS (md5_number(text) >> 64)::UBIGINT;
CREATE OR REPLACE TEMP MACRO select_bit(digest) AS 1::UBIGINT << (digest & 63);

-- The cells of one run. A `pay` cell is one group of a category, an entity or the employer.
-- `cost` and `group_cost` cells span all groups. `member_bits` and `pay_bits` are parity sketches:
-- the bits that differ between two runs are a lower bound on the rows that differ. Without an id
-- column, `member_bits` is null.
CREATE OR REPLACE TEMP MACRO summarize_cells(paths, has_ids) AS TABLE
WITH people AS (
    SELECT *, abs(basic + coalesce(variable, 0)) AS amount,
        compute_digest(concat_ws('/', basic, variable, per_weekly_hour)) AS pay_digest
    FROM read_people(paths)
), finest_cells AS (
    SELECT entity, category, group_name,
        count(*) AS person_count, count(variable) AS variable_count,
        count(per_weekly_hour) AS hourly_count,
        sum(amount) AS amount_sum, max(amount) AS amount_max,
        fsum(basic) AS basic_sum, fsum(variable) AS variable_sum,
        fsum(per_weekly_hour) AS hourly_sum,
        bit_xor(if(has_ids, select_bit(compute_digest(id)), NULL)) AS member_parity,
        bit_xor(select_bit(pay_digest)) AS pay_parity, sum(pay_digest::HUGEINT) AS digest_sum
    FROM people GROUP BY ALL
), aggregates AS (
    SELECT
        CASE WHEN grouping(category) = 0 THEN 'category'
            WHEN grouping(entity) = 0 THEN 'entity' ELSE 'employer' END AS level,
        if(grouping(category, entity) = 3, '', coalesce(category, entity)) AS name,
        coalesce(group_name, '') AS group_name,
        unnest(CASE grouping(category, entity, group_name)
            WHEN 7 THEN ['cost', 'group_cost'] WHEN 3 THEN ['cost'] WHEN 5 THEN ['cost']
            ELSE ['pay'] END) AS subject,
        sum(person_count)::BIGINT AS headcount,
        sum(amount_sum) / sum(person_count) AS mean_amount,
        max(amount_max) AS max_amount,
        bit_xor(member_parity) AS member_bits,
        bit_xor(pay_parity) AS pay_bits,
        (sum(digest_sum) % (1::HUGEINT << 63))::BIGINT AS pay_checksum,
        {
            headcount: sum(person_count)::BIGINT,
            variable_headcount: sum(variable_count)::BIGINT,
            hourly_headcount: sum(hourly_count)::BIGINT,
            mean_basic_pay: fsum(basic_sum) / sum(person_count),
            mean_variable_pay: coalesce(fsum(variable_sum), 0) / sum(person_count),
            mean_pay_per_weekly_hour: fsum(hourly_sum) / sum(hourly_count)
        } AS averages
    FROM finest_cells
    GROUP BY GROUPING SETS (
        (category, group_name), (entity, group_name), (group_name), (category), (entity), ()
    )
)
FROM aggregates WHERE name IS NOT NULL;

-- The cells of a run of version 0.1, which disclosed every cell that was large enough.
CREATE OR REPLACE TEMP MACRO summarize_unchecked_cells(paths, min_cell_size) AS TABLE
SELECT *, headcount >= min_cell_size AS is_disclosed, false AS is_withheld,
    NULL::DATE AS averages_snapshot
FROM summarize_cells(paths, true);
