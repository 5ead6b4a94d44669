-- Serialise the struct of the audit's own columns, which differ between audits.
SELECT to_json(record)::VARCHAR FROM records
