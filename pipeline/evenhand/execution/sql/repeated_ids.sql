-- Whether two rows may have one id. A hash collision costs time, and changes no result.
SELECT count(id_hash) > count(DISTINCT id_hash) AS has_repeated_ids
FROM id_hashes
