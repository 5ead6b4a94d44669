"""The assets of a selection audit. Each calls one transform of `evenhand.disparate_impact`."""

import dagster as dg

from evenhand.audits.definition import AuditDefinition
from evenhand.disparate_impact.config import SelectionAuditConfig
from evenhand.disparate_impact.intermediate_schemas import CheckedApplicantsModel
from evenhand.disparate_impact.schemas import ImpactTestsModel
from evenhand.disparate_impact.transforms.checked_records import CheckedApplicants, check_applicants
from evenhand.disparate_impact.transforms.impact_tests import ImpactTests, measure_selections
from evenhand.execution.publication import Publication
from evenhand.execution.raw_records import RawRecords, RawRecordsModel, read_raw_records
from evenhand.execution.run_schemas import RunsModel
from evenhand.orchestration.asset_checks import READABLE_CHECK, Check
from evenhand.orchestration.asset_decorator import audit_asset
from evenhand.orchestration.launch_config import LaunchConfig
from evenhand.orchestration.resources import AuditRun

type SelectionRun = AuditRun[SelectionAuditConfig]

LAUNCH_CONFIG = LaunchConfig

# A repair audit has these too.
RECORD_CHECKS = (
    Check("rows", "Enough rows are left to audit."),
    Check("ids", "No id is repeated."),
    Check("groups", "There are groups to compare."),
    Check("decisions", "Some people are selected, and some are not."),
)
_RULE_CHECK = Check("meets_rule", "Every judged impact ratio is at least 0.8.", blocking=False)


def build_assets(audit: AuditDefinition) -> list[dg.AssetsDefinition]:
    @audit_asset(audit, RawRecordsModel, [READABLE_CHECK])
    def raw_records(run: SelectionRun) -> RawRecords:
        """The columns of the export that the audit uses, as text, with line numbers."""
        return read_raw_records(run.export, run.config, run.backend)

    @audit_asset(audit, CheckedApplicantsModel, RECORD_CHECKS)
    def checked_records(run: SelectionRun, raw_records: RawRecords) -> CheckedApplicants:
        """Every row, with its groups and its decision typed and checked with Pandera."""
        return check_applicants(raw_records, run.config, run.backend)

    @audit_asset(audit, ImpactTestsModel, [_RULE_CHECK])
    def impact_tests(run: SelectionRun, checked_records: CheckedApplicants) -> ImpactTests:
        """Each group's selection rate, impact ratio and tests, overall and by stratum."""
        return measure_selections(checked_records, run.config, run.backend)

    @audit_asset(audit, RunsModel)
    def report(
        run: SelectionRun,
        raw_records: RawRecords,
        checked_records: CheckedApplicants,
        impact_tests: ImpactTests,
    ) -> Publication:
        """The published run: its tables in the SQL views, and the page to pass on."""
        return run.publish_outputs([raw_records, checked_records, impact_tests])

    return [raw_records, checked_records, impact_tests, report]
