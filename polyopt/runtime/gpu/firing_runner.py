"""Runs stateless kernels with fixed rates on a GPU, a window of the input at a time.

Such a graph repeats with the period of its balance equations. Each window therefore starts a whole
number of periods on, and nothing has to stay on the device from one to the next.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from polyopt.api.arguments import Array
from polyopt.base.scalars import Scalar
from polyopt.runtime.gpu.choice import device_for
from polyopt.runtime.gpu.job import Job, job_on
from polyopt.runtime.gpu.nests import STATUS_BYTES, raise_fault
from polyopt.stream.built import Running, Section
from polyopt.stream.ends import Feed

_WINDOW_BYTES = 256 << 20  # of all streams together
_FIRST_PERIODS = 256


def offloaded(
    section: Section,
    types: Mapping[int, Scalar],
    arrays: Mapping[str, Array],
    feeds: Sequence[Feed],
    how: Running,
) -> Iterator[tuple[Array, ...]]:
    device, steps = device_for(how.target), section.steps
    period = dict.fromkeys(section.sources, 1)
    for step in steps:
        rates = zip(step.inputs + step.outputs, (step.pops or ()) + step.pushes, strict=True)
        period |= {stream: step.repetitions * items for stream, items in rates}
    with device.current():
        room = min(_WINDOW_BYTES, device.free_memory() // 2, how.memory)
    most = room // sum(n * types[s].size for s, n in period.items())
    most = max(min(most, (how.buffer or room) // max(period[s] for s in section.sources)), 1)
    # The window of an iterator starts small and doubles, so that the first output comes soon.
    periods = most if all(each.has_ended for each in feeds) else min(most, _FIRST_PERIODS)
    sent = dict.fromkeys(section.sinks, 0)  # of the window's output, what is already out
    while True:
        wanted = [periods * period[each] for each in section.sources]
        for feed, count in zip(feeds, wanted, strict=True):
            if len(feed.pending) < count and not feed.has_ended:
                feed.refill(count)
        windows = [feed.pending[:count] for feed, count in zip(feeds, wanted, strict=True)]
        lengths = section.lengths([*map(len, windows)])
        assert lengths is not None
        with job_on(device) as job:
            outputs = _launch(job, section, types, arrays, windows, lengths)
        yield tuple(each[sent[sink] :] for sink, each in zip(section.sinks, outputs, strict=True))
        sent = {each: max(lengths[each], sent[each]) for each in section.sinks}

        is_cut = [
            len(f.pending) > len(w) or not f.has_ended for f, w in zip(feeds, windows, strict=True)
        ]
        endless = section.lengths(
            [1 << 62 if cut else len(w) for cut, w in zip(is_cut, windows, strict=True)]
        )
        assert endless is not None
        if all(endless[each] <= sent[each] for each in section.sinks):
            return
        going = (step for step in steps if step.firings(endless) > step.firings(lengths))
        done = min(step.firings(lengths) // step.repetitions for step in going)
        # If most of the window went on lookahead, it must grow.
        periods = 2 * periods if 2 * done < periods else max(periods, min(2 * periods, most))
        for feed, source in zip(feeds, section.sources, strict=True):
            feed.take(done * period[source])
        sent = {each: max(count - done * period[each], 0) for each, count in sent.items()}


def _launch(
    job: Job,
    section: Section,
    types: Mapping[int, Scalar],
    arrays: Mapping[str, Array],
    windows: Sequence[Array],
    lengths: Mapping[int, int],
) -> list[Array]:
    assert section.image
    places = {s: job.copy_of(each.data) for s, each in zip(section.sources, windows, strict=True)}
    status = job.zeros(STATUS_BYTES)
    for step, kernel in zip(section.steps, job.load(section.image).values(), strict=True):
        places |= {each: job.allocate(lengths[each] * types[each].size) for each in step.outputs}
        count, tables = step.firings(lengths), (job.copy_of(arrays[k].data) for k in step.arguments)
        words = (status, count, *(places[each] for each in step.inputs + step.outputs), *tables)
        job.launch_in_order(kernel, -(-count // kernel.entry.threads), words)
    outputs = [np.empty(lengths[each], types[each].value) for each in section.sinks]
    for sink, each in zip(section.sinks, outputs, strict=True):
        job.download(each.data, places[sink])
    raise_fault(job, status, section.image)
    return outputs
