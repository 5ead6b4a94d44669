"""Writes one letter for each worker, and an index that accounts for everybody."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from evenhand.errors import SettingsError
from evenhand.pay.letters import DEFAULT_TEMPLATE_PATH
from evenhand.pay.letters.template import LetterTemplate
from evenhand.pay.queries.article7 import AnswerBuilder, query_answer_records
from evenhand.pay.queries.run_config import load_pay_config
from evenhand.reporting.csv_export import write_csv
from evenhand.reporting.file_names import build_file_names
from evenhand.reporting.output_directory import write_files_atomically
from evenhand.reporting.terminal_text import format_run_label
from evenhand.storage.runs import Run

INDEX_FILE = "index.csv"

_BATCH_ROW_COUNT = 2048


@dataclass(frozen=True)
class LetterCounts:
    letter_count: int
    note_counts: Counter[str]  # letters, by each note that they carry
    omission_counts: Counter[str]  # people without a letter, by reason
    other_file_count: int  # HTML files in the directory that this call did not write


def write_letters(
    run: Run, output_directory: Path, template_path: Path | None = None, *, force: bool = False
) -> LetterCounts:
    """Write the letters of `run` and `INDEX_FILE` to `output_directory`, all or nothing."""
    config = load_pay_config(run)
    if config.min_cell_size == 1:
        raise SettingsError(
            f"Run {format_run_label(run)} has min_cell_size=1, so an average in a letter could be "
            "one colleague's pay. Raise `min_cell_size`, and run the audit again."
        )
    template = LetterTemplate(template_path or DEFAULT_TEMPLATE_PATH)
    with run.connect() as database:
        people = query_answer_records(database, run).to_arrow_table(_BATCH_ROW_COUNT)
    ids, reasons = people["id"].to_pylist(), people["omission_reason"].to_pylist()
    file_names = build_file_names(
        (person_id for person_id, reason in zip(ids, reasons, strict=True) if not reason), ".html"
    )
    index = {
        "id": people["id"],
        "row_number": people["row_number"],
        "file": pa.array(map(file_names.get, ids), pa.string()),
        "reason": people["omission_reason"],
    }
    first_rows = people.select(["category", "cells"]).drop_null().to_pylist()
    builder = AnswerBuilder(run, config, {row["category"]: row["cells"] for row in first_rows})
    note_counts = Counter[str]()
    all_names = [*file_names.values(), INDEX_FILE]
    with write_files_atomically(output_directory, all_names, force=force) as staging_directory:
        write_csv(pa.table(index), staging_directory / INDEX_FILE)
        for batch in people.to_batches():
            for record in batch.to_pylist():
                if file_name := file_names.get(record["id"]):
                    answer = builder.build_answer(record)
                    note_counts.update(answer.notes)
                    (staging_directory / file_name).write_bytes(template.render_letter(answer))
    html_count = sum(path.suffix == ".html" for path in output_directory.iterdir())
    return LetterCounts(
        len(file_names), note_counts, Counter(filter(None, reasons)), html_count - len(file_names)
    )
