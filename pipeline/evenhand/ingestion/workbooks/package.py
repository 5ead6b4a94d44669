"""The ZIP package that XLSX and XLSB share (Open Packaging Conventions, ECMA-376 part 2)."""

import posixpath
from collections.abc import Iterable, Iterator
from functools import partial
from typing import IO
from xml.etree import ElementTree
from zipfile import ZipFile

# Elements are freed before the cyclic garbage collector would scan them.
_FEED_BYTES = 2**12
_READ_BYTES = 2**18


class Package:
    """Opens the parts that the workbook part refers to."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        # Part names are case-insensitive.
        self._members = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
        self.workbook_part = next(
            (name for name in ("xl/workbook.xml", "xl/workbook.bin") if name in self._members), None
        )
        self.part_by_id: dict[str, str] = {}
        self.part_by_type = {"styles": "", "sharedStrings": ""}
        if self.workbook_part:
            self._read_relationships(f"xl/_rels/{posixpath.basename(self.workbook_part)}.rels")

    def _read_relationships(self, part: str) -> None:
        for relationship in self.parse_xml(part):
            target = posixpath.normpath(posixpath.join("/xl", relationship.attrib["Target"]))[1:]
            self.part_by_id[relationship.attrib["Id"]] = target
            self.part_by_type[posixpath.basename(relationship.get("Type", ""))] = target

    def find_part(self, part_type: str) -> str | None:
        """Return the name of the optional `styles` or `sharedStrings` part, if it exists."""
        default = f"xl/{part_type}{posixpath.splitext(self.workbook_part or '')[1]}"
        part = self.part_by_type[part_type] or default
        return part if part.lower() in self._members else None

    def open_part(self, part: str) -> IO[bytes]:
        return self._archive.open(self._members[part.lower()])

    def parse_xml(self, part: str) -> ElementTree.Element:
        with self.open_part(part) as file:
            return ElementTree.parse(file).getroot()

    def iter_elements(self, part: str, depth: int) -> Iterator[ElementTree.Element]:
        with self.open_part(part) as file:
            yield from iter_xml_elements(iter(partial(file.read, _READ_BYTES), b""), depth)


def iter_xml_elements(chunks: Iterable[bytes], depth: int) -> Iterator[ElementTree.Element]:
    """Yield and discard the complete elements of a document that are `depth` levels below its root.

    Unlike `ElementTree.iterparse`, this runs no Python code for their descendants.
    """
    builder = ElementTree.TreeBuilder()
    document = builder.start("document", {})
    parser = ElementTree.XMLParser(target=builder)
    for chunk in chunks:
        for start in range(0, len(chunk), _FEED_BYTES):
            parser.feed(chunk[start : start + _FEED_BYTES])
            yield from _pop_descendants(document, depth + 1, is_complete=False)
    parser.close()
    yield from _pop_descendants(document, depth + 1, is_complete=True)


def _pop_descendants(
    parent: ElementTree.Element, depth: int, is_complete: bool
) -> Iterator[ElementTree.Element]:
    """Remove and yield descendants. The last child of an incomplete element may be incomplete."""
    complete_count = len(parent) if is_complete else max(len(parent) - 1, 0)
    if depth == 1:
        yield from parent[:complete_count]
    else:
        for index, child in enumerate(parent):
            yield from _pop_descendants(child, depth - 1, index < complete_count)
    del parent[:complete_count]
