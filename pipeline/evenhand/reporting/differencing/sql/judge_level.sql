-- Finds the unsafe cells of one level. The levels run in the order category, entity, employer,
-- since a reader can subtract the disclosed cells of a lower level from those of a higher one.
INSERT INTO unsafe_cells
WITH undisclosed AS (
    -- The cells whose sum is unknown to a reader in one of the two runs.
    SELECT run_index, subject, level, name, group_name
    FROM cells, pairings WHERE NOT is_disclosed AND level != getvariable('level')
    UNION
    SELECT run_index, subject, level, name, group_name FROM near_cells WHERE NOT is_disclosed
), subject_changes AS (
    SELECT *, if(subject = 'cost', '', group_name) AS cell_group,
        CASE getvariable('level') WHEN 'category' THEN category WHEN 'entity' THEN entity
            ELSE '' END AS name
    FROM (
        SELECT *, unnest(CASE WHEN measure NOT IN ('compared', 'adjustment') THEN ['pay']
            WHEN getvariable('level') = 'employer' THEN ['cost', 'group_cost']
            ELSE ['cost'] END) AS subject
        FROM changes
    )
    WHERE name != '' OR getvariable('level') = 'employer'
), located AS (
    SELECT change.*, change.category = '' OR category_cell.name IS NOT NULL AS is_category_unknown,
        change.entity = '' OR entity_cell.name IS NOT NULL AS is_entity_unknown
    FROM subject_changes AS change
    LEFT JOIN (FROM undisclosed WHERE level = 'category') AS category_cell
        ON (change.run_index, change.subject, change.category, change.cell_group)
        = (category_cell.run_index, category_cell.subject, category_cell.name,
            category_cell.group_name)
    LEFT JOIN (FROM undisclosed WHERE level = 'entity') AS entity_cell
        ON (change.run_index, change.subject, change.entity, change.cell_group)
        = (entity_cell.run_index, entity_cell.subject, entity_cell.name, entity_cell.group_name)
), subsets AS (
    -- Each subset of a cell's changes that a reader can isolate by adding or subtracting cells.
    SELECT *, unnest([
        1,
        -- Moves cancel in the sum of the origin and the destination.
        if(uses_ids AND NOT has_moved AND getvariable('level') != 'employer', 2, NULL),
        if(getvariable('level') != 'category' AND is_category_unknown, 3, NULL),
        if(getvariable('level') = 'employer' AND entity != '' AND is_entity_unknown, 4, NULL),
        if(getvariable('level') = 'employer' AND entity != '' AND is_entity_unknown
            AND is_category_unknown, 5, NULL)
    ]) AS subset
    FROM located
), net_changes AS (
    SELECT run_index, uses_ids, subject, name, cell_group, measure, subset, person,
        any_value(person_count) AS person_count, unnest(classify_change(
            sum(old_amount), sum(new_amount), sum(scaled_amount), sum(shifted_amount)
        ))
    FROM subsets WHERE subset IS NOT NULL
    GROUP BY run_index, uses_ids, subject, name, cell_group, measure, subset, person
), counts AS (
    SELECT run_index, uses_ids, subject, name, cell_group, measure, subset,
        sum(if(is_changed, person_count, 0)) AS changed_count,
        sum(if(is_joiner, person_count, 0)) AS joiner_count,
        sum(if(is_leaver, person_count, 0)) AS leaver_count,
        sum(if(is_jump, person_count, 0)) AS jump_count,
        sum(if(is_unscaled, person_count, 0)) AS unscaled_count,
        sum(if(is_unshifted, person_count, 0)) AS unshifted_count
    FROM net_changes GROUP BY ALL
), verdicts AS (
    SELECT *,
        -- Without ids, one raise looks like one leaver and one joiner.
        jump_count + if(uses_ids, joiner_count + leaver_count, greatest(joiner_count, leaver_count))
            AS large_count,
        CASE WHEN measure = 'adjustment' THEN is_few(changed_count)
            WHEN NOT uses_ids AND abs(joiner_count - leaver_count) = 1 THEN true
            -- Ordinary raises can be estimated, so they do not mask a whole salary.
            WHEN large_count > 0 THEN is_few(large_count)
            -- Nor does a general raise, by a percentage or by an amount, mask its exceptions.
            ELSE is_few(changed_count) OR is_few(least(unscaled_count, unshifted_count))
        END AS is_unsafe
    FROM counts
), unsafe AS (
    SELECT run_index, subject, name, if(subject = 'pay', cell_group, '') AS group_name
    FROM verdicts WHERE is_unsafe
    UNION ALL
    -- A cost that moves while the cell's pay does not follows somebody's pay or move elsewhere.
    SELECT run_index, subject, name, '' FROM verdicts
    WHERE subject = 'cost' AND subset = 1
        AND run_index IN (SELECT run_index FROM changes WHERE measure = 'compared')
    GROUP BY ALL HAVING sum(changed_count) FILTER (measure = 'adjustment') > 0
        AND coalesce(sum(changed_count) FILTER (measure = 'compared'), 0) = 0
)
SELECT DISTINCT subject, getvariable('level'), name, group_name
FROM unsafe ANTI JOIN (FROM undisclosed WHERE level = getvariable('level'))
    USING (run_index, subject, name, group_name);
