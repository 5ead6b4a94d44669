-- The number of people of each cause. A change of unit alone is no change in pay.
WITH people AS (
    SELECT *, if(getvariable('has_same_unit'), 1, getvariable('general_growth')) AS unit_ratio,
        abs(new_basic / unit_ratio - old_basic) > 1e-10 * abs(old_basic)
            OR abs(new_total / unit_ratio - old_total) > 1e-10 * abs(old_total) AS has_pay_change
    FROM matched_people
)
SELECT
    count(*) FILTER (cause = 'joiners') AS joiners,
    count(*) FILTER (cause = 'leavers') AS leavers,
    count(*) FILTER (cause = 'pay_changes' AND has_pay_change) AS pay_changes,
    count(*) FILTER (cause = 'moves') AS moves,
    count(*) FILTER (old_rate_change != 1 OR new_rate_change != 1) AS exchange_rates,
    count(*) FILTER (cause = 'other') AS other
FROM people
