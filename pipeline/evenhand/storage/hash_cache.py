"""File hashes cached by file signature, so that a query does not read unchanged files twice."""

import functools
import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from evenhand.storage.files import compute_sha256, is_group_readable, write_atomically

type FileHasher = Callable[[Path], str]

CACHE_FILE = ".hash-cache.json"
# A file that changed more recently could change again within its timestamp's resolution.
MIN_FILE_AGE_NS = 2 * 10**9


@contextmanager
def open_hash_cache(root: Path) -> Iterator[FileHasher]:
    """Yield a cached `compute_sha256` for the runs' files in the store at `root`.

    The signature includes the inode and its change time, which no copy or edit preserves.
    """
    try:
        cache = dict(json.loads((root / CACHE_FILE).read_bytes()))
    except OSError, TypeError, ValueError:
        cache = {}
    new_entries: dict[str, str] = {}

    @functools.cache
    def hash_file(path: Path) -> str:
        status, key = path.stat(), "/".join(path.parts[-2:])
        signature = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        cached_signature, _, sha256 = str(cache.get(key)).partition(":")
        if cached_signature != signature:
            is_cacheable = time.time_ns() - status.st_ctime_ns >= MIN_FILE_AGE_NS
            sha256 = compute_sha256(path)
            if is_cacheable:
                cache[key] = new_entries[key] = f"{signature}:{sha256}"
        return sha256

    yield hash_file
    if new_entries:
        # A read-only store has no cache, and is hashed each time.
        with (
            suppress(OSError),
            write_atomically(root / CACHE_FILE, group_readable=is_group_readable(root)) as path,
        ):
            path.write_text(json.dumps(cache))
