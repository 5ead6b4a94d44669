import math

import pyarrow as pa
import pytest

from evenhand.errors import EvenhandError
from evenhand.execution.backends import open_parquet_backend
from evenhand.execution.table_model import TableModel, declare_column


class ExampleModel(TableModel):
    share: float = declare_column("A share.", ge=0, le=1)
    amount: float = declare_column("An amount.", nullable=False)
    status: str = declare_column("A status.", isin=["open", "closed"])
    level: int | None = declare_column("A level.", alias=r"level_\d+", regex=True, gt=0)


VALID = {"share": [0, None, 1], "amount": [1, 2, 3], "status": ["open", None, "closed"]}


@pytest.fixture
def backend(tmp_path):
    with open_parquet_backend(tmp_path) as backend:
        yield backend


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("share", [0.5, -0.125, None]),
        ("share", [0.5, 1.125, None]),
        ("share", pa.array([0.5, math.nan, 1])),
        ("share", pa.array([0.5, 1.125, 1]).dictionary_encode()),
        ("share", pa.array([0.5, math.nan, 1]).dictionary_encode()),
        ("amount", [1, None, 3]),
        ("amount", pa.array([1, math.nan, 3])),
        ("amount", None),
        ("status", ["open", "secret", None]),
        ("status", pa.array(["open", "secret", None]).dictionary_encode()),
        ("level_7", [1, 0, 2]),
        ("undeclared", [1, 2, 3]),
    ],
)
def test_an_invalid_batch_is_rejected_without_quoting_a_cell(backend, name, values):
    backend.create_table(ExampleModel, VALID | {"level_7": [1, 2, 3]})
    batch = {key: x for key, x in (VALID | {name: values}).items() if x is not None}
    with pytest.raises(EvenhandError, match=f"violates its schema.*{name}") as raised:
        backend.create_table(ExampleModel, batch)
    assert "secret" not in str(raised.value)
    assert "125" not in str(raised.value)


def scale_amounts(part, factor):
    columns = part.read_partition(0)
    return columns | {"amount": columns["amount"] * factor}


def test_tasks_write_one_file_for_each_item_in_order(backend, tmp_path):
    table = backend.compute_table(ExampleModel, dict, [VALID, VALID | {"amount": [4, 5, 6]}])
    scaled = backend.compute_table(ExampleModel, scale_amounts, table.split_files(), 10)
    (sql_file := tmp_path / "query.sql").write_text("FROM part WHERE amount <> $omitted")
    table_sets = [{"part": part} for part in scaled.split_files()]
    result = backend.compute_query(ExampleModel, sql_file, table_sets, {"omitted": 20})
    amounts = [result.read_partition(index)["amount"].tolist() for index in range(2)]
    assert amounts == [[10, 30], [40, 50, 60]]
