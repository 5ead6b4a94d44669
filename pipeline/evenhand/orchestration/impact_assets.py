"""The assets of a repair audit. Each calls one transform of `evenhand.disparate_impact`."""

import dagster as dg

from evenhand.audits.definition import AuditDefinition
from evenhand.disparate_impact.config import RepairAuditConfig
from evenhand.disparate_impact.intermediate_schemas import (
    CheckedApplicantsModel,
    UnrepairedRowsModel,
)
from evenhand.disparate_impact.schemas import ProxiesModel, RepairedRecordsModel, RepairLevelsModel
from evenhand.disparate_impact.transforms.checked_records import CheckedApplicants, check_applicants
from evenhand.disparate_impact.transforms.fitted_repair import RepairFit, fit_repair
from evenhand.disparate_impact.transforms.proxies import Proxies, measure_proxies
from evenhand.disparate_impact.transforms.repair_levels import RepairLevels, evaluate_repair_levels
from evenhand.disparate_impact.transforms.repaired_records import RepairedRecords, repair_records
from evenhand.execution.publication import Publication
from evenhand.execution.raw_records import RawRecords, RawRecordsModel, read_raw_records
from evenhand.execution.run_schemas import RunsModel
from evenhand.orchestration.asset_checks import READABLE_CHECK, Check
from evenhand.orchestration.asset_decorator import audit_asset
from evenhand.orchestration.launch_config import RepairLaunchConfig
from evenhand.orchestration.resources import AuditRun
from evenhand.orchestration.selection_assets import RECORD_CHECKS

type RepairRun = AuditRun[RepairAuditConfig]

LAUNCH_CONFIG = RepairLaunchConfig

_FEATURE_CHECK = Check("features", "Every numeric feature holds numbers.")
_GROUP_CHECK = Check("every_group_repaired", "No group is too small to repair.", blocking=False)
_LEVEL_CHECK = Check(
    "level_found", "`level: auto` finds a level that meets the rule.", blocking=False
)
_MARGIN_CHECK = Check(
    "level_has_margin", "The level that `auto` finds should hold on new rows.", blocking=False
)


def build_assets(audit: AuditDefinition) -> list[dg.AssetsDefinition]:
    @audit_asset(audit, RawRecordsModel, [READABLE_CHECK])
    def raw_records(run: RepairRun) -> RawRecords:
        """The columns of the export that the audit uses, as text, with line numbers."""
        return read_raw_records(run.export, run.config, run.backend)

    @audit_asset(audit, CheckedApplicantsModel, [*RECORD_CHECKS, _FEATURE_CHECK])
    def checked_records(run: RepairRun, raw_records: RawRecords) -> CheckedApplicants:
        """Every row, with its groups and features typed and checked with Pandera."""
        return check_applicants(raw_records, run.config, run.backend)

    @audit_asset(audit, UnrepairedRowsModel, [_GROUP_CHECK])
    def fitted_repair(
        run: RepairRun, raw_records: RawRecords, checked_records: CheckedApplicants
    ) -> RepairFit:
        """Each group's distribution of each feature, and the one that they are to share."""
        return fit_repair(raw_records, checked_records, run.config, run.backend)

    @audit_asset(audit, RepairLevelsModel, [_LEVEL_CHECK, _MARGIN_CHECK])
    def repair_levels(run: RepairRun, fitted_repair: RepairFit) -> RepairLevels:
        """Impact ratio, utility and predictability at each level, and the selection rates."""
        return evaluate_repair_levels(fitted_repair, run.config, run.backend)

    @audit_asset(audit, RepairedRecordsModel)
    def repaired_records(
        run: RepairRun,
        raw_records: RawRecords,
        checked_records: CheckedApplicants,
        fitted_repair: RepairFit,
        repair_levels: RepairLevels,
    ) -> RepairedRecords:
        """Each input row after the repair, also as repaired.csv, and the repair as repair.npz."""
        return repair_records(
            raw_records, checked_records, fitted_repair, repair_levels, run.config, run.backend
        )

    @audit_asset(audit, ProxiesModel)
    def proxies(
        run: RepairRun,
        checked_records: CheckedApplicants,
        fitted_repair: RepairFit,
        repair_levels: RepairLevels,
        repaired_records: RepairedRecords,
    ) -> Proxies:
        """Which features predict the group, and their distributions before and after."""
        return measure_proxies(
            checked_records, fitted_repair, repair_levels, repaired_records, run.config, run.backend
        )

    @audit_asset(audit, RunsModel)
    def report(
        run: RepairRun,
        raw_records: RawRecords,
        checked_records: CheckedApplicants,
        fitted_repair: RepairFit,
        repair_levels: RepairLevels,
        repaired_records: RepairedRecords,
        proxies: Proxies,
    ) -> Publication:
        """The published run: its tables in the SQL views, and the page to pass on."""
        return run.publish_outputs(
            [raw_records, checked_records, fitted_repair, repair_levels, repaired_records, proxies]
        )

    return [
        raw_records,
        checked_records,
        fitted_repair,
        repair_levels,
        repaired_records,
        proxies,
        report,
    ]
