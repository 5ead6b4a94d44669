"""The findings and the main chart as Markdown metadata for the Dagster UI."""

import re
from base64 import b64encode
from collections.abc import Iterator

from evenhand.reporting.document import Document, Section

# Characters that start Markdown or HTML syntax, inline or at the start of a line.
_SYNTAX_PATTERN = re.compile(r"[\\`*_\[\]<>&~|#$]|^[-+]|(?<=\d)[.)](?= )")
# Dagster autolinks URLs and email addresses even when escaped, except inside a code span.
_AUTOLINK_PATTERN = re.compile(r"((?:https?://|www\.|[\w.+-]+@)[^\s`]+)", re.IGNORECASE)


def build_markdown_metadata(document: Document) -> dict[str, str]:
    """Return the entry `findings`, and the entry `chart` if `document` has a main figure."""
    sentences = (
        *document.findings,
        *(line for section in document.summary_sections for line in _list_lines(section)),
        *document.next_steps,
        *document.cautions,
    )
    entries = {"findings": "\n".join(f"- {escape_markdown(sentence)}" for sentence in sentences)}
    if figure := document.main_figure:
        encoded_image = b64encode(figure.chart.render_svg(figure.title).encode()).decode()
        title = escape_markdown(figure.title)
        entries["chart"] = (
            f"**{title}**\n\n![{title}](data:image/svg+xml;base64,{encoded_image})\n\n"
            + escape_markdown(figure.caption)
        )
    return entries


def _list_lines(section: Section) -> Iterator[str]:
    """Yield the paragraphs, the table rows and the notes of `section` as plain text."""
    yield from section.paragraphs
    for table in section.tables:
        for header, *cells in table.rows:
            values = (
                f"{heading}: {cell.text}"
                for heading, cell in zip(table.headings[1:], cells, strict=True)
                if cell.text
            )
            details = ", ".join(filter(None, (header.detail, header.badge)))
            yield f"{header.text}{details and f' ({details})'}. {'. '.join(values)}."
    yield from section.notes


def escape_markdown(text: str) -> str:
    """Return Markdown that renders `text` literally, on one line."""
    # The pattern has one capture group, so the links are at the odd indices.
    segments = _AUTOLINK_PATTERN.split(" ".join(text.split()))
    # Escape with character references: a backslash does not stop a backtick closing a code span.
    return "".join(
        f"`{segment}`"
        if index % 2
        else _SYNTAX_PATTERN.sub(lambda match: f"&#{ord(match[0])};", segment)
        for index, segment in enumerate(segments)
    )
