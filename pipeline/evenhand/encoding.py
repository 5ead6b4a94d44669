"""Detection of the text encoding of an export or an audit file."""

import re

_PLAIN_ASCII_PATTERN = re.compile(rb"[\t\n\r -~]*")


def detect_encoding(sample: bytes) -> str | None:
    """Return the name of a codec that decodes `sample`, or None if `sample` is not text."""
    if _PLAIN_ASCII_PATTERN.fullmatch(sample):  # saves the 80 ms that chardet takes to load
        return "utf-8"
    import chardet

    return chardet.detect(
        sample,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        # Western text with only a few accented letters is also valid Big5, which would rank first.
        exclude_encodings=["big5hkscs"],
        max_bytes=max(len(sample), 1),
        prefer_superset=True,
        compat_names=False,
        no_match_encoding=None,
    )["encoding"]
