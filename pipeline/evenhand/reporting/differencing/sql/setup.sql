-- What the comparison with earlier runs shares.
CREATE TYPE IF NOT EXISTS measure_name AS
    ENUM ('basic', 'variable', 'hourly', 'compared', 'adjustment');

CREATE OR REPLACE TEMP MACRO is_few(count) AS count BETWEEN 1 AND getvariable('min_count') - 1;

CREATE OR REPLACE TEMP MACRO is_in_slice(key) AS
    key % getvariable('slice_count')::UBIGINT = getvariable('slice')::UBIGINT;

-- The tolerance absorbs the rounding of pay after a general raise.
CREATE OR REPLACE TEMP MACRO is_within_tolerance(amount, expected) AS
    abs(amount - expected) <= 0.001 * abs(expected);

-- All that the verdicts need to know about one person's change. `scaled` and `shifted` are `old`
-- after the general raise, taken as a percentage and as an amount.
CREATE OR REPLACE TEMP MACRO classify_change(old, new, scaled, shifted) AS {
    is_changed: old IS DISTINCT FROM new,
    is_joiner: old IS NULL,
    is_leaver: new IS NULL,
    is_jump: abs(new - scaled) > 0.25 * abs(scaled),
    is_unscaled: NOT is_within_tolerance(new, scaled),
    is_unshifted: NOT is_within_tolerance(new, shifted)
};

CREATE OR REPLACE TEMP TABLE unsafe_cells (
    subject VARCHAR, level VARCHAR, name VARCHAR, group_name VARCHAR
);
