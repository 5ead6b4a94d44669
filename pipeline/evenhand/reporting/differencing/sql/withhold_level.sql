-- Withholds the unsafe cells of one level. A scope's groups are disclosed together, so that a
-- reader never compares means of two dates.
UPDATE cells SET is_withheld = true, is_disclosed = false
WHERE rowid IN (
    SELECT cells.rowid FROM cells SEMI JOIN (
        FROM unsafe_cells SEMI JOIN (FROM cells WHERE is_disclosed)
            USING (subject, level, name, group_name)
        WHERE level = getvariable('level')
    ) AS unsafe ON cells.level = unsafe.level AND cells.name = unsafe.name AND (
        (unsafe.subject = 'pay' AND (unsafe.level = 'category'
            OR list_contains(getvariable('group_pair'), unsafe.group_name)))
        OR (unsafe.subject = 'cost' AND cells.subject != 'pay')
        OR (unsafe.subject = cells.subject AND unsafe.group_name = cells.group_name)
    )
);
