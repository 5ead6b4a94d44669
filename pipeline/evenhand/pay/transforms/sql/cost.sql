-- The sum of the raises. An override also applies to a person who was not compared.
SELECT sum(coalesce(overrides.adjustment, computed.adjustment)::DECIMAL(38, 6))::DOUBLE AS cost
FROM computed FULL JOIN overrides USING (row_index)
