-- A non-negative hash of each id, or null for an absent one.
SELECT if(id IS NULL, NULL, hash(id) >> 1)::BIGINT AS id_hash
FROM ids
