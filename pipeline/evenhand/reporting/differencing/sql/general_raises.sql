-- The median raise of those who stayed in each of `stayer_groups`.
INSERT INTO general_raises
SELECT run_index, measure, category_cell,
    median(new_amount / old_amount), median(new_amount - old_amount)
FROM stayers JOIN (
    FROM stayer_groups JOIN cell_names USING (category_cell) WHERE is_in_slice(category_cell)
) USING (run_index, measure, cell)
GROUP BY ALL;
