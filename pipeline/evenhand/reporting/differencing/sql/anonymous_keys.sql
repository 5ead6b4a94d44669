-- Without ids, people are matched by pay, after dividing out the cell's general raise.
INSERT INTO anonymous_keys BY NAME
WITH anonymous AS NOT MATERIALIZED (
    SELECT * EXCLUDE (person), hash(run_index, cell) AS run_cell FROM select_sides(false)
    WHERE is_in_slice(cell)
), lowest_paid AS MATERIALIZED (
    SELECT run_cell, is_new, unnest(amounts) AS basic, generate_subscripts(amounts, 1)::INT AS rank
    FROM (
        SELECT run_cell, is_new, min(basic, 12) AS amounts FROM anonymous WHERE basic > 0
        GROUP BY ALL
    )
), candidate_ratios AS NOT MATERIALIZED (
    SELECT run_cell, earlier.rank AS earlier_rank, later.rank AS later_rank,
        later.basic / earlier.basic AS ratio, round(2000 * ln(ratio))::INT AS bucket
    FROM (FROM lowest_paid WHERE NOT is_new) AS earlier
    JOIN (FROM lowest_paid WHERE is_new) AS later USING (run_cell)
    WHERE abs(later.rank - earlier.rank) < getvariable('min_count')
), bucket_counts AS (
    -- Bit sets count the distinct ranks in a state of fixed size, which DuckDB can spill to disk.
    SELECT run_cell, bucket,
        least(bit_count(bit_or(1 << earlier_rank)), bit_count(bit_or(1 << later_rank))) AS count
    FROM candidate_ratios GROUP BY run_cell, bucket HAVING count > 1
), cell_ratios AS (
    SELECT run_cell, median(ratio) AS ratio FROM candidate_ratios SEMI JOIN (
        FROM bucket_counts QUALIFY
            row_number() OVER (PARTITION BY run_cell ORDER BY count DESC, abs(bucket), bucket) = 1
    ) USING (run_cell, bucket) GROUP BY run_cell
), earlier_amounts AS (
    SELECT run_cell, basic AS amount, coalesce(
        (basic + lag(basic) OVER (PARTITION BY run_cell ORDER BY basic)) / 2, '-inf'
    ) AS start
    FROM (SELECT DISTINCT run_cell, basic FROM anonymous WHERE NOT is_new)
), deflated AS (
    SELECT anonymous.*, basic / coalesce(ratio, 1) AS deflated_pay
    FROM anonymous LEFT JOIN cell_ratios USING (run_cell) WHERE is_new
), matched AS (
    SELECT deflated.*,
        if(is_within_tolerance(deflated_pay, amount), amount, deflated_pay) AS matched_pay
    FROM deflated ASOF LEFT JOIN earlier_amounts
        ON deflated.run_cell = earlier_amounts.run_cell AND deflated_pay >= start
    UNION ALL
    SELECT *, basic, basic FROM anonymous WHERE NOT is_new
)
SELECT * EXCLUDE (run_cell, deflated_pay, matched_pay), hash(matched_pay, row_number() OVER (
    PARTITION BY run_cell, is_new, matched_pay
    ORDER BY abs(deflated_pay - matched_pay), variable, per_weekly_hour, adjustment
)) AS person
FROM matched;
