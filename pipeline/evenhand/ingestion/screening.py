"""Unused columns that would change the meaning of the used ones, such as a currency code."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evenhand.ingestion.labels import fold_case, is_missing, normalize_text

# A column is about a topic if this share of its filled cells are labels of that topic.
_MIN_LABEL_SHARE = 0.9


@dataclass(frozen=True)
class ScreenedColumn:
    """A column without a role that may hold the labels of `topic`."""

    topic: str
    header: str
    labels: pd.Series


def find_column_topic(
    sample: pa.Array, labels_by_topic: Mapping[str, Collection[str]]
) -> str | None:
    """Return the topic whose case-folded labels fill nearly all of `sample`, if any."""
    counts = pc.value_counts(sample)
    texts = normalize_text(counts.field("values"))
    cell_counts = counts.field("counts").to_numpy() * ~is_missing(texts)
    folded = fold_case(texts)
    for topic, labels in labels_by_topic.items():
        is_label = np.asarray(pc.is_in(folded, pa.array(list(labels), folded.type)))
        if cell_counts[is_label].sum() >= max(_MIN_LABEL_SHARE * cell_counts.sum(), 1):
            return topic
    return None


def keep_labels(cells: pa.Array, labels: Collection[str]) -> pa.Array:
    """Return the normalized `cells`, with null for each that is not among the folded `labels`."""
    encoded = cells.dictionary_encode()
    texts = normalize_text(encoded.dictionary)
    is_label = pc.is_in(fold_case(texts), pa.array(list(labels), texts.type))
    return pc.if_else(is_label, texts, None).take(encoded.indices)
