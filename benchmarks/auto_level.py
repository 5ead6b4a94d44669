"""How often the level that `level: auto` chooses meets the 80% rule on new rows.

Each simulated lender draws applications as data/generate_loans.py does. Its audit chooses a level,
and a scikit-learn pipeline fitted at that level then decides on new applications.
"""

import argparse
import runpy
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from evenhand import DisparateImpactRemover
from evenhand.core.repair.group_cells import GroupCells
from evenhand.core.repair.lazy import Lazy
from evenhand.core.repair.methods import fit_feature_repair
from evenhand.core.repair.rates import SelectionRates
from evenhand.core.threads import map_on_threads
from evenhand.disparate_impact.estimators.cross_validation import ModelEvaluator
from evenhand.disparate_impact.estimators.evaluation import AuditedRows
from evenhand.disparate_impact.estimators.layout import ColumnLayout
from evenhand.disparate_impact.estimators.level_search import choose_level
from evenhand.disparate_impact.estimators.models import limit_to_one_thread

PROTECTED = {"column": "age", "at_most": 25}
FEATURES = ["income", "years_in_job", "credit_score", "debt_ratio", "housing"]
_GENERATOR = runpy.run_path(str(Path(__file__).parents[1] / "data/generate_loans.py"))


def simulate_lender(
    seed: int, row_count: int = 2500, new_row_count: int = 50_000
) -> tuple[float, float]:
    """Return the chosen level and its impact ratio on new rows; NaN if no level is chosen."""
    loans = _GENERATOR["generate_applications"](seed, row_count)
    new_loans = _GENERATOR["generate_applications"](seed + 1_000_000, new_row_count)
    approved = (loans.pop("decision") == "approved").to_numpy()
    _, matrix = ColumnLayout.fit_encode(loans, PROTECTED, FEATURES, id_column="application")
    fit_repair = partial(fit_feature_repair, method="marginal", min_group_size=5, ties="spread")
    cells = GroupCells.from_rows(matrix.group_codes, None, 5)
    rows = Lazy(partial(AuditedRows, matrix, cells, approved))
    evaluator = ModelEvaluator(rows, "mixture", fit_repair, map_on_threads)
    with limit_to_one_thread():
        level = choose_level(
            lambda x: SelectionRates(cells, evaluator.evaluate_levels([x])[0].selected_counts),
            with_margin=evaluator.is_predictive,
        )
        if level is None:
            return np.nan, np.nan
        model = make_pipeline(
            DisparateImpactRemover(PROTECTED, FEATURES, level, id="application"),
            make_column_transformer((OneHotEncoder(), ["housing"]), remainder=StandardScaler()),
            LogisticRegression(class_weight="balanced"),
        ).fit(loans, approved)
        decisions = model.predict(new_loans.drop(columns="decision"))
    is_young = (new_loans["age"] <= 25).to_numpy()
    rates = decisions[is_young].mean(), decisions[~is_young].mean()
    return level, float(min(rates) / max(rates))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lenders", type=int, default=100)
    parser.add_argument("--rows", type=int, default=2500, help="the rows of each audit")
    parser.add_argument("--new-rows", type=int, default=50_000)
    arguments = parser.parse_args()
    levels, ratios = np.transpose(
        [
            simulate_lender(seed, arguments.rows, arguments.new_rows)
            for seed in range(1, arguments.lenders + 1)
        ]
    )
    print(
        f"{np.count_nonzero(ratios >= 0.8)} of {len(ratios)} lenders meet the rule on new rows. "
        f"Median level {np.nanmedian(levels):.2f}, median ratio {np.nanmedian(ratios):.3f}."
    )


if __name__ == "__main__":
    main()
