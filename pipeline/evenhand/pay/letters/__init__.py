"""Every worker's Article 7 answer as a printable file."""

from pathlib import Path

DEFAULT_TEMPLATE_PATH = Path(__file__).with_name("letter.html")
