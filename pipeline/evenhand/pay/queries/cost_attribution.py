"""Attribution of a change in cost to the data, the settings and the Evenhand version."""

from importlib.metadata import version

from evenhand.errors import SettingsError
from evenhand.reporting.formatting import format_money
from evenhand.reporting.run_comparison import CostRecomputer, format_signed_money, has_changed
from evenhand.reporting.terminal_text import format_table_lines
from evenhand.storage.runs import Run

_FAILURE_PREFIX = "The change in cost cannot be split"


def attribute_cost_change(old_run: Run, new_run: Run, recompute_cost: CostRecomputer) -> list[str]:
    """Split the change in cost by computing each run's data under the other run's settings.

    The data and settings effects are differences between costs of the running version only, so a
    run of another version is first recomputed under its own settings. The version effect is the
    remainder of the change in stored cost.
    """

    def compute_cost(data_run: Run, settings_run: Run) -> float | None:
        try:
            return recompute_cost(data_run, settings_run.settings)
        except SettingsError:  # A newer version can store settings that this one rejects.
            return None

    running_version = version("evenhand")
    lines, costs = [], []
    for label, run in (("old", old_run), ("new", new_run)):
        cost = stored_cost = run.headline["cost"]
        if run.versions["evenhand"] != running_version:
            origin = f"The {label} run was made by Evenhand {run.versions['evenhand']}"
            if (cost := compute_cost(run, run)) is None:
                return [f"{origin}. {_FAILURE_PREFIX}: {running_version} cannot recompute it."]
            result = "the same cost"
            if has_changed(stored_cost, cost):
                result = f"a cost of {format_money(cost)}, not {format_money(stored_cost)}"
            lines.append(f"{origin}. The split uses {running_version}, which gives {result}.")
        costs.append(cost)
    old_cost, new_cost = costs

    effects = {}  # (data effect, settings effect) for each order of the two changes
    if (cost := compute_cost(new_run, old_run)) is not None:
        effects["Data first, then settings"] = (cost - old_cost, new_cost - cost)
    if (cost := compute_cost(old_run, new_run)) is not None:
        effects["Settings first, then data"] = (new_cost - cost, cost - old_cost)
    if not effects:
        return [f"{_FAILURE_PREFIX}: neither run's data suits the other's settings."]

    header = ["Change in cost", "From data", "From settings"]
    rows = [[order, *map(format_signed_money, amounts)] for order, amounts in effects.items()]
    stored_change = new_run.headline["cost"] - old_run.headline["cost"]
    if has_changed(stored_change, new_cost - old_cost):
        header.append("From the version")
        version_effect = format_signed_money(stored_change - (new_cost - old_cost))
        rows = [[*row, version_effect] for row in rows]
    lines += format_table_lines([header, *rows])
    if rows[0][1:] != rows[-1][1:]:
        lines.append("The two changes interact, so the split depends on which is taken first.")
    return lines
