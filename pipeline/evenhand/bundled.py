"""The files that ship with the package."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel carries copies; a checkout has the originals at its top.
_ROOT = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parents[1]

DAGSTER_YAML = _ROOT / "dagster.yaml"
SAMPLE_AUDIT = _ROOT / "data" / "staff.yaml"
