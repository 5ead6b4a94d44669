"""`expected_pay.npz`: the model of expected pay that a run stores, with its labels."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from evenhand.core.statistics.expected_pay import ExpectedPayModel
from evenhand.pay.validation.factors import FactorDescription

EXPECTED_PAY_FILE = "expected_pay.npz"
# The entry with the labels, as UTF-8 JSON. Every other entry is a field of `ExpectedPayModel`.
_LABELS_KEY = "labels"


@dataclass(frozen=True)
class StoredExpectedPay:
    model: ExpectedPayModel
    category_labels: tuple[str, ...]  # by the model's category index; match them ignoring case
    factors: tuple[FactorDescription, ...]  # in model order: the numeric ones first


def write_expected_pay(path: Path, stored: StoredExpectedPay) -> None:
    """Write `stored` without pickle. Equal values give equal bytes."""
    labels = {"categories": stored.category_labels, "factors": [*map(asdict, stored.factors)]}
    encoded = np.frombuffer(json.dumps(labels).encode(), np.uint8)
    np.savez(path, allow_pickle=False, **vars(stored.model), **{_LABELS_KEY: encoded})


def read_expected_model(path: Path) -> ExpectedPayModel:
    with np.load(path, allow_pickle=False) as archive:
        return ExpectedPayModel(**{name: archive[name] for name in archive if name != _LABELS_KEY})


def read_expected_pay(path: Path) -> StoredExpectedPay:
    with np.load(path, allow_pickle=False) as archive:
        labels = json.loads(archive[_LABELS_KEY].tobytes())
    factors = (FactorDescription(**x | {"levels": tuple(x["levels"])}) for x in labels["factors"])
    return StoredExpectedPay(read_expected_model(path), tuple(labels["categories"]), tuple(factors))
