-- One row for each id, and for each row without one, in input order, with the person's own pay.
-- The first row of each category also has `cells`, its unsuppressed averages; on every row they
-- would take most of the memory. $person_id selects one id, or all if it is null.
-- No column derives from a target or a raise.
WITH records AS (
    -- The combined rows of a person form one record, which the counted row describes.
    SELECT id, if(id IS NULL, min(row_number), 0) AS anonymous_row,
        unnest(arg_max(
            struct_pack(
                row_number, category, entity, group_name, attributes, currency, counted, reason,
                is_filtered := {is_filtered}
            ),
            if(counted, 0, -row_number)
        )),
        sum(value) AS value, coalesce(sum(variable), 0) AS variable,
        sum(fte) AS fte, sum(hours) AS hours
    FROM adjustments
    WHERE $person_id IS NULL OR id = $person_id
    GROUP BY id, if(pay_share < 1, 0, row_number)
), people AS (
    -- An id can have further records that are set aside, such as an earlier contract.
    SELECT *, count(*) OVER (PARTITION BY id, anonymous_row, counted, is_filtered) AS record_count
    FROM records
    QUALIFY row_number() OVER (
        PARTITION BY id, anonymous_row ORDER BY counted DESC, is_filtered, row_number
    ) = 1
), category_cells AS (
    SELECT row_number,
        to_json(list(struct_pack(group_name, is_withheld, averages_snapshot, averages)
            ORDER BY group_name)) AS cells
    FROM ({disclosures})
    JOIN (SELECT category AS name, min(row_number) AS row_number FROM people GROUP BY category)
        USING (name)
    WHERE subject = 'pay' AND level = 'category'
    GROUP BY row_number
)
SELECT id, row_number, record_count, category, label AS category_label, people.entity, group_name,
    attributes, currency, fte, cells,
    value + variable AS total_as_paid,
    value / fte AS basic_pay,
    variable / fte AS variable_pay,
    total_as_paid / hours AS pay_per_weekly_hour,
    -- Why the person gets no letter. A missing group does not put the pay in doubt.
    CASE
        WHEN is_filtered THEN reason
        WHEN id IS NULL THEN 'the id is absent'
        WHEN record_count > 1 THEN 'several rows have the id, and all are set aside'
        WHEN NOT counted AND (group_name IS NOT NULL OR basic_pay IS NULL) THEN reason
    END AS omission_reason
FROM people
LEFT JOIN category_cells USING (row_number)
LEFT JOIN categories USING (category)
ORDER BY row_number
