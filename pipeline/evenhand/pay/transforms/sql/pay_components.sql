-- The mean full-time amount of each pay column in groups A and B, and a sketch of the amounts:
-- the number of recipients for each remainder of the amount, in cents, modulo 61.
WITH people AS (
    FROM records WHERE counted AND group_index IN (0, 1)
    UNION ALL BY NAME SELECT NULL::DOUBLE AS fte WHERE false  -- `fte` is optional
),
buckets AS (
    SELECT field, group_index,
        if(amount != 0, abs(try_cast(amount / coalesce(fte, 1) * 100 AS BIGINT)) % 61, NULL) AS bucket,
        count(*) AS headcount, fsum(amount / coalesce(fte, 1)) AS total
    FROM (
        UNPIVOT (SELECT group_index, fte, COLUMNS($field_pattern) FROM people)
        ON COLUMNS(* EXCLUDE (group_index, fte)) INTO NAME field VALUE amount
    )
    GROUP BY ALL
)
SELECT field, group_index, fsum(total) / sum(headcount) AS mean_amount,
    coalesce(sum(headcount) FILTER (bucket IS NOT NULL), 0)::BIGINT AS recipients,
    coalesce(
        to_json(map_from_entries(
            list((bucket, headcount) ORDER BY bucket) FILTER (bucket IS NOT NULL)
        )),
        '{}'
    ) AS sketch
FROM buckets GROUP BY ALL ORDER BY group_index
