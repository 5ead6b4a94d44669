"""File names for users' labels that are safe and distinct on Linux, macOS and Windows."""

import hashlib
import ntpath
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

# At 4 bytes each, with the hash and a suffix, this is under the usual limit of 255 bytes.
_MAX_STEM_LENGTH = 50
_HASH_LENGTH = 12
# `~` introduces the hash, so no label can have the name of another label's file.
_UNSAFE_PATTERN = re.compile(r'[<>:"/\\|?*~]|^[-. ]|[. ]$')


def build_file_names(labels: Iterable[str], suffix: str) -> dict[str, str]:
    """Return a file name that ends in `suffix` for each distinct label, in order.

    A label keeps its text if that is a valid name that no other label matches in another case or
    Unicode form. Other names end in `~` and a hash of the label. Names are never numbered, so a
    name means the same label in every export.
    """
    stems = {label: _sanitize_label(label) for label in labels}
    key_counts = Counter(map(_build_comparison_key, stems))
    return {
        label: f"{stem}{suffix}"
        if stem == label and key_counts[_build_comparison_key(label)] == 1
        else f"{stem}~{_hash_label(label)}{suffix}"
        for label, stem in stems.items()
    }


def _sanitize_label(label: str) -> str:
    text = unicodedata.normalize("NFC", label)[:_MAX_STEM_LENGTH]
    if not text.isprintable():
        text = "".join(character if character.isprintable() else "_" for character in text)
    stem = _UNSAFE_PATTERN.sub("_", text)
    return f"_{stem}" if not stem or ntpath.isreserved(stem) else stem


def _build_comparison_key(label: str) -> str:
    # NTFS compares upper case, and APFS folded case in normal form.
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", label).upper().casefold())


def _hash_label(label: str) -> str:
    return hashlib.sha256(label.encode(errors="surrogatepass")).hexdigest()[:_HASH_LENGTH]
