-- The categories that a shared page lists: at most $3, of the $1 largest entities. The flagged
-- categories of each entity with at least $2 people in each group come first, then its largest.
WITH listed_entities AS (
    SELECT entity FROM categories GROUP BY entity
    ORDER BY sum(headcount) DESC, entity LIMIT $1
),
ranked AS (
    SELECT category, categories.entity,
        row_number() OVER (
            PARTITION BY categories.entity
            ORDER BY
                -- The rank must not disclose the flag of a category with a small group.
                (assessments.status IS NOT NULL AND least(headcount_a, headcount_b) >= $2)
                    DESC,
                categories.headcount DESC, category
        ) AS entity_rank
    FROM categories
    SEMI JOIN category_pay USING (category)
    LEFT JOIN assessments USING (category)
    SEMI JOIN listed_entities ON categories.entity IS NOT DISTINCT FROM listed_entities.entity
),
listed AS (FROM ranked ORDER BY entity_rank, entity LIMIT $3)
SELECT category, listed.entity, label, categories.headcount, headcount_a, headcount_b,
    people_raised, women_share, men_share, fte, is_female_dominated, job_value,
    assessments.* EXCLUDE (run_id, audit, snapshot, category, entity), entity_rank,
    [headcount_a, headcount_b] AS headcounts, coalesce(recipient_counts, [0, 0]) AS recipient_counts
FROM listed
JOIN categories USING (category)
JOIN category_pay USING (category)
LEFT JOIN assessments USING (category)
LEFT JOIN (
    SELECT category,
        [count(*) FILTER (group_name = $4), count(*) FILTER (group_name = $5)] AS recipient_counts
    FROM adjustments SEMI JOIN listed USING (category)
    WHERE variable != 0 AND counted AND status != 'set_aside' GROUP BY category
) USING (category)
ORDER BY listed.entity, category
