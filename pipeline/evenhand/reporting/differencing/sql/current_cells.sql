-- The cells of the current run, before any is compared with an earlier run.
SELECT *, false AS is_withheld, headcount >= getvariable('min_cell_size') AS is_disclosed,
    NULL::DATE AS averages_snapshot
FROM summarize_cells(getvariable('current_paths'), getvariable('has_ids'))
ORDER BY level, name, group_name, subject
