"""The settings of a stored pay run."""

from evenhand.errors import SettingsError
from evenhand.pay.config import PayAuditConfig
from evenhand.reporting.terminal_text import format_run_label, require_published
from evenhand.storage.runs import Run


def load_pay_config(run: Run) -> PayAuditConfig:
    """Return the settings of `run`. Raise SettingsError unless it is a published pay run."""
    require_published(run)
    if run.settings["kind"] != "pay":
        repaired_path = run.path / "repaired.csv"
        hint = f" Its repaired values are in {repaired_path}." * (repaired_path.name in run.files)
        raise SettingsError(
            f"Run {format_run_label(run)} is a disparate impact audit, which has no pay figures. "
            f"Select a pay audit's run.{hint}"
        )
    return PayAuditConfig.model_validate(run.settings | {"input": run.path})
