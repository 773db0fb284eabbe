import threading

import anyio

from inspect_clinical.scorers.text_metrics import Batcher


def gather(batcher, items):
    results = {}

    async def call(item):
        results[item] = await batcher(item)

    async def main():
        async with anyio.create_task_group() as group:
            for item in items:
                group.start_soon(call, item)

    anyio.run(main)
    return results


def test_items_are_batched_off_the_event_loop():
    calls = []

    def double(items):
        calls.append((len(items), threading.current_thread() is threading.main_thread()))
        return [2 * item for item in items]

    assert gather(Batcher(double, size=8), range(20)) == {item: 2 * item for item in range(20)}
    assert calls == [(8, False), (8, False), (4, False)]


def test_one_bad_item_fails_alone():
    results = gather(Batcher(lambda items: [6 // item for item in items]), range(4))
    assert isinstance(results.pop(0), ZeroDivisionError)
    assert results == {1: 6, 2: 3, 3: 2}
