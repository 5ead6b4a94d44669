"""The people of two pay runs, matched by id."""

import duckdb

from evenhand.pay.queries import read_query
from evenhand.pay.queries.records import IS_FILTERED_SQL
from evenhand.reporting.run_comparison import build_table_scan
from evenhand.storage.database import set_variables
from evenhand.storage.runs import Run

# Runs of version 0.1 lack these columns.
_LATER_COLUMNS_SQL = (
    "SELECT NULL::VARCHAR AS entity, NULL::VARCHAR AS currency, NULL::DOUBLE AS pay_share LIMIT 0"
)


def has_same_unit(old_run: Run, new_run: Run) -> bool:
    """Return whether the amounts of the two runs have one period and one currency."""
    old_period, new_period = (run.headline.get("pay_period") for run in (old_run, new_run))
    # A run without a stated currency is taken to have that of the other.
    currencies = {run.headline.get("currency") for run in (old_run, new_run)} - {None}
    return old_period == new_period and len(currencies) <= 1


def match_people(database: duckdb.DuckDBPyConnection, old_run: Run, new_run: Run) -> int:
    """Create the table `matched_people`, and return the number who count in both runs."""
    for name, run in (("old_rows", old_run), ("new_rows", new_run)):
        database.execute(
            f"CREATE TEMP VIEW {name} AS SELECT *, {IS_FILTERED_SQL} AS is_filtered "
            f"FROM {build_table_scan(run, 'adjustments')} UNION ALL BY NAME ({_LATER_COLUMNS_SQL})"
        )
    rate_changes = _compute_rate_changes(old_run, new_run)
    database.execute(
        "CREATE TEMP TABLE rate_changes AS "
        "SELECT unnest(?::VARCHAR[]) AS currency, unnest(?::DOUBLE[]) AS rate_change",
        [[*rate_changes], [*rate_changes.values()]],
    )
    set_variables(
        database,
        group_pair=[old_run.headline["group_a"], old_run.headline["group_b"]],
        has_same_unit=has_same_unit(old_run, new_run),
        has_same_filters=all(
            old_run.settings[key] == new_run.settings[key] for key in ("include", "exclude")
        ),
    )
    database.execute(read_query("matched_people"))
    [(matched_count,)] = database.execute(
        "SELECT count(old_basic + new_basic) FROM matched_people"
    ).fetchall()
    return int(matched_count)


def _compute_rate_changes(old_run: Run, new_run: Run) -> dict[str, float]:
    """Return new rate / old rate for each currency, if both runs convert to the same one."""
    if old_run.headline.get("currency") != new_run.headline.get("currency"):
        return {}
    old_rates, new_rates = (run.settings.get("exchange_rates", {}) for run in (old_run, new_run))
    return {code: new_rates[code] / rate for code, rate in old_rates.items() if code in new_rates}
