-- The old run's proposed raises by outcome, in its own amounts. A person's paid fraction is the
-- increase in full-time basic pay over the full-time raise, clipped to [0, 1].
WITH entities AS (
    SELECT entity, median(growth) AS growth FROM pay_growth
    WHERE is_reference AND entity IS NOT NULL
    GROUP BY entity
), raises AS (
    SELECT proposed_raise, cause = 'leavers' AS has_left, new_basic IS NOT NULL AS has_stayed,
        coalesce(entities.growth, getvariable('general_growth')) AS general_growth,
        (new_basic - old_basic) * old_fte / proposed_raise AS gross_fraction,
        (new_basic - old_basic * general_growth) * old_fte / proposed_raise AS net_fraction
    FROM matched_people LEFT JOIN entities USING (entity)
    WHERE proposed_raise > 0
), outcomes AS (
    SELECT proposed_raise, general_growth, unnest([
        {outcome: 'proposed', fraction: 1::DOUBLE},
        {outcome: 'left', fraction: has_left::DOUBLE},
        {outcome: 'unknown', fraction: (NOT has_left AND NOT has_stayed)::DOUBLE},
        {outcome: 'stayed', fraction: has_stayed::DOUBLE},
        {outcome: 'paid', fraction: gross_fraction},
        {outcome: 'paid_net', fraction: net_fraction}
    ], recursive := true)
    FROM raises
)
SELECT outcome, count(*) AS headcount,
    count(*) FILTER (fraction >= $min_full_fraction) AS full_headcount,
    round(fsum(proposed_raise * least(fraction, 1)), 6) AS amount,
    round(min(general_growth) - 1, 9) AS min_general_rise,
    round(max(general_growth) - 1, 9) AS max_general_rise
FROM outcomes
-- The limit excludes floating-point error.
WHERE fraction * proposed_raise > 5e-7
GROUP BY outcome
