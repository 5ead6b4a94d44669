"""A `StepOutput` as a directory: its files and arrays, and `output.json` for the rest."""

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from itertools import count
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from evenhand.execution.outputs import StepOutput

_INDEX_FILE = "output.json"


def save_output(output: StepOutput, directory: Path) -> None:
    """Move the files of `output` into the new `directory`, and write its other values there."""
    directory.mkdir(mode=0o700)
    file_numbers = count()

    def encode(value: Any, name: str) -> Any:
        match value:
            case Path():
                target = directory / f"{name}-{next(file_numbers):05d}{value.suffix}"
                return {"file": value.rename(target).name}
            case type():
                return {"class": f"{value.__module__}:{value.__qualname__}"}
            case np.ndarray():
                target = directory / f"{name}-{next(file_numbers):05d}.npy"
                target.touch(mode=0o600)
                np.save(target, value, allow_pickle=False)
                return {"array": target.name}
            case np.generic():
                return value.item()
            case tuple() | list():
                return [encode(item, name) for item in value]
            case Mapping():
                return {"mapping": {key: encode(item, name) for key, item in value.items()}}
            case _ if is_dataclass(value):
                members = {
                    member.name: encode(getattr(value, member.name), name or member.name)
                    for member in fields(value)
                }
                return {"instance": encode(type(value), name), "members": members}
        return value

    (directory / _INDEX_FILE).write_text(json.dumps(encode(output, "")), encoding="utf-8")


def load_output(directory: Path) -> StepOutput:
    """Return the output that `save_output` wrote to `directory`."""

    def decode(value: Any) -> Any:
        match value:
            case list():
                return tuple(map(decode, value))
            case {"file": name}:
                return directory / name
            case {"class": name} if name.startswith("evenhand."):
                return resolve_name(name)
            case {"array": name}:
                return np.load(directory / name)
            case {"mapping": items}:
                return {key: decode(item) for key, item in items.items()}
            case {"instance": class_name, "members": members}:
                return decode(class_name)(**{key: decode(item) for key, item in members.items()})
        return value

    output: StepOutput = decode(json.loads((directory / _INDEX_FILE).read_bytes()))
    return output
