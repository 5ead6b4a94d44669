import pytest

from evenhand.core.threads import prefetch_items


def test_prefetched_items_keep_their_order_and_precede_an_error():
    def iter_items():
        yield from range(3)
        raise ValueError("unreadable")

    items = prefetch_items(iter_items())
    assert [next(items) for _ in range(3)] == [0, 1, 2]
    with pytest.raises(ValueError, match="unreadable"):
        next(items)
    assert list(prefetch_items(iter([0, "", 5]))) == [0, "", 5]
