"""Balanced accuracy and balanced error of a binary classifier, with 95% confidence intervals."""

import numpy as np

from evenhand.core.repair.estimate import Estimate
from evenhand.core.repair.selection_tests import Z_95
from evenhand.core.segments import BoolArray, IntArray


def count_confusions(labels: BoolArray, predictions: BoolArray) -> IntArray:
    """Return the confusion matrix, shape (2, 2), with a row for each label."""
    label_count, predicted_count = np.count_nonzero(labels), np.count_nonzero(predictions)
    both_count = np.count_nonzero(labels & predictions)
    false_alarm_count = predicted_count - both_count
    return np.array(
        [
            [len(labels) - label_count - false_alarm_count, false_alarm_count],
            [label_count - both_count, both_count],
        ]
    )


def estimate_balanced_accuracy(confusions: IntArray) -> Estimate:
    """Return the mean recall of the two classes of the matrix `confusions`.

    With k_c of the n_c rows of class c predicted correctly and p_c = (k_c + 2) / (n_c + 4), the
    interval's half-width is z / 2 · sqrt(Σ_c p_c (1 − p_c) / (n_c + 4)). The variance is that of
    A. Agresti and B. A. Coull, "Approximate Is Better than 'Exact' for Interval Estimation of
    Binomial Proportions", The American Statistician 52 (1998).
    """
    class_sizes, correct_counts = confusions.sum(axis=1), confusions.diagonal()
    adjusted_recalls = (correct_counts + 2) / (class_sizes + 4)
    variances = adjusted_recalls * (1 - adjusted_recalls) / (class_sizes + 4)
    half_width = Z_95 * float(np.sqrt(variances.sum())) / 2
    accuracy = float((correct_counts / class_sizes).mean())
    return Estimate(accuracy, max(accuracy - half_width, 0.0), min(accuracy + half_width, 1.0))


def estimate_balanced_error(confusions: IntArray) -> Estimate:
    """Return min(1 − balanced accuracy, 1/2), as an estimate of the optimal classifier's error.

    On repaired data the cross-validated error often exceeds 1/2, because a value that is
    over-represented in one fold is under-represented in the others. The lower bound is reduced by
    the same excess; otherwise a sample too small to be informative would be certified.
    """
    accuracy = estimate_balanced_accuracy(confusions)
    excess_error = max(0.5 - accuracy.value, 0.0)
    return Estimate(
        1 - accuracy.value - excess_error,
        max(1 - accuracy.high - excess_error, 0.0),
        min(1 - accuracy.low, 0.5),
    )
