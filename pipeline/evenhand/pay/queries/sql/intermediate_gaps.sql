-- The gaps of each payroll in which only some causes have taken effect. $causes lists those that
-- occurred, and bit i of `cause_mask` is set where the cause at index i has taken effect.
-- New pay is divided by the general rise. That changes no gap of the new run, and keeps the
-- intermediate payrolls from mixing two levels of pay.
WITH records AS (
    SELECT cause, false AS is_new, old_category AS category, old_group_number AS group_number,
        old_total AS total, old_rate_change AS rate_change
    FROM matched_people
    UNION ALL
    SELECT cause, true, new_category, new_group_number,
        new_total / getvariable('general_growth'), new_rate_change
    FROM matched_people
), cells AS (
    SELECT is_new, category, group_number, count(*) AS headcount,
        coalesce(1 << (list_position($causes, cause::VARCHAR) - 1), 0) AS cause_bit,
        fsum(total) AS total_at_old_rates, fsum(total * rate_change) AS total_at_new_rates
    FROM records
    WHERE group_number IS NOT NULL
    GROUP BY cause, is_new, category, group_number
), masked_cells AS (
    SELECT cause_mask, category, group_number, headcount,
        if(cause_mask & (1 << (list_position($causes, 'exchange_rates') - 1)) != 0,
            total_at_new_rates, total_at_old_rates) AS total
    FROM cells, range(1 << len($causes)) AS masks (cause_mask)
    WHERE is_new = (cause_mask & cause_bit != 0)
), categories AS (
    SELECT cause_mask, category,
        sum(headcount) FILTER (group_number = 1)::DOUBLE AS headcount_a,
        sum(headcount) FILTER (group_number = 2)::DOUBLE AS headcount_b,
        sum(total) FILTER (group_number = 1) AS total_a,
        sum(total) FILTER (group_number = 2) AS total_b,
        1 - (total_a / headcount_a) / nullif(total_b / headcount_b, 0) AS gap,
        if(category IS NULL OR gap IS NULL, NULL, 1 / (1 / headcount_a + 1 / headcount_b)) AS weight
    FROM masked_cells
    GROUP BY cause_mask, category
)
SELECT cause_mask,
    1 - (fsum(total_a) / sum(headcount_a)) / nullif(fsum(total_b) / sum(headcount_b), 0) AS overall,
    fsum(weight * gap) / fsum(weight) AS within_categories
FROM categories
GROUP BY cause_mask
