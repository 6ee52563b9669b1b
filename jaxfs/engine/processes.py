"""Keeps the processes of a ``jax.distributed`` job in step, through errors and Ctrl-C too.

Every message is an all-gather that begins with a frame of one size. So whatever a process has to say, even
that it has failed, meets whatever the others are waiting for, and none of them hangs. Nothing is pickled.
"""

import json
import signal
import struct
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental.multihost_utils import live_devices, process_allgather

from jaxfs._utils.forks import serial_if_forked

_HEADER = struct.Struct("<16s?Q")  # the topic, whether Ctrl-C was pressed, and the body's length
_FRAME_BYTES = 2048
_LEAVE = "leave"
_RELAYED = KeyboardInterrupt, MemoryError, OSError, ValueError  # other errors arrive as RuntimeError

_alone: ContextVar[bool] = ContextVar("alone", default=False)
_group: ContextVar["ProcessGroup | None"] = ContextVar("team", default=None)


class LostProcessError(ConnectionError):
    """Another process has died, or cannot be reached."""


@contextmanager
def this_process_only() -> Iterator[None]:
    """Within this block, work and write files as if ``jax.distributed`` had no other process."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


def count_processes() -> int:
    """How many share the work. Only main threads do, since others could send their messages in any order."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    return (
        jax.process_count() if jax.distributed.is_initialized() and on_main_thread and not _alone.get() else 1
    )


def is_first_process() -> bool:
    return count_processes() == 1 or jax.process_index() == 0


def current_group() -> "ProcessGroup | None":
    """The processes of the enclosing ``collective`` block, if there are several."""
    return _group.get() if count_processes() > 1 else None


@contextmanager
def collective(job: str) -> Iterator[None]:
    """A block that all processes enter and leave together. An error in one of them is raised in all.

    Every public job runs in such a block, so it is also where a forked process gives up its parent's workers.
    """
    if count_processes() == 1:
        with serial_if_forked():
            yield
        return
    with ExitStack() as stack:
        if (group := _group.get()) is None:
            group = ProcessGroup()
            stack.callback(_group.reset, _group.set(group))
            if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
                stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, group.note_ctrl_c))
        group.gather(job)
        try:
            group.heed_ctrl_c()
            yield
        except BaseException as error:
            group.leave(error)
            raise
        group.leave(None)


def from_all(value: Any) -> list[Any]:
    """Each process's JSON value."""
    group = current_group()
    return (
        [value] if group is None else list(map(json.loads, group.gather("all", json.dumps(value).encode())))
    )


def from_first(value: Any) -> Any:
    """The first process's JSON value."""
    return from_all(value if is_first_process() else None)[0] if current_group() else value


class _Message(NamedTuple):
    topic: str
    body: bytes


class ProcessGroup:
    """The processes, for the length of an outermost ``collective`` block."""

    def __init__(self) -> None:
        self.size, self.index = jax.process_count(), jax.process_index()
        counts = Counter(device.process_index for device in jax.devices())
        if len(set(counts.values())) > 1:
            listed = ", ".join(str(counts[index]) for index in range(self.size))
            raise ValueError(f"Every process needs the same number of devices, but they have {listed}.")
        # Wait for the slowest, which a CPU's first message would do for only 30 s. Older JAX waits in the
        # call itself, and returns a list.
        if not isinstance(barrier := live_devices(jax.devices()), list):
            with barrier:
                pass
        self._pressed = self._heard = self._heeded = self._lost = False

    def gather(self, topic: str, body: bytes = b"") -> list[bytes]:
        """Each process's bytes. If one has left or is at another topic, all the others raise why."""
        messages = self._exchange(_Message(topic, body))
        _raise_any_failure(messages)
        if len({message.topic for message in messages}) > 1:
            raise ValueError(
                "The processes are out of step. Each must make the same jaxfs calls, in the same order."
            )
        return [message.body for message in messages]

    def leave(self, error: BaseException | None) -> None:
        """Tell the others how the block ended here, again and again until it has ended for them too."""
        if self._lost:
            return
        farewell = _Message(_LEAVE, b"" if error is None else self._describe(error))
        messages = self._exchange(farewell)
        while any(message.topic != _LEAVE for message in messages):
            messages = self._exchange(farewell)
        if error is None:
            _raise_any_failure(messages)
            self.heed_ctrl_c()
        self._heeded = self._heard

    def note_ctrl_c(self, *_: Any) -> None:
        """An exception could land halfway through a message, so the first Ctrl-C waits. A second one kills."""
        self._pressed = True
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    def heed_ctrl_c(self) -> None:
        """Raise any process's Ctrl-C, but only once: a terminal sends it to them all."""
        if self._heard and not self._heeded:
            self._heeded = True
            raise KeyboardInterrupt

    def _describe(self, error: BaseException) -> bytes:
        kind = next((kind for kind in _RELAYED if isinstance(error, kind)), RuntimeError)
        text = f"Process {self.index} failed. {type(error).__name__}: {error}"
        return json.dumps([kind.__name__, str(error) if hasattr(error, "relayed") else text]).encode()

    def _exchange(self, message: _Message) -> list[_Message]:
        data = _HEADER.pack(message.topic.encode(), self._pressed, len(message.body)) + message.body
        rows = self._all_gather(data[:_FRAME_BYTES], _FRAME_BYTES)
        topics, pressed, lengths = zip(*map(_HEADER.unpack_from, rows), strict=True)
        if (n_more := _HEADER.size + max(lengths) - _FRAME_BYTES) > 0:
            size = max(_FRAME_BYTES, 1 << n_more.bit_length())  # each size is compiled
            rows = list(map(bytes.__add__, rows, self._all_gather(data[_FRAME_BYTES:], size)))
        self._heard |= any(pressed)
        return [
            _Message(topic.rstrip(b"\0").decode(), row[_HEADER.size :][:length])
            for topic, length, row in zip(topics, lengths, rows, strict=True)
        ]

    def _all_gather(self, data: bytes, size: int) -> list[bytes]:
        try:
            return [
                row.tobytes() for row in process_allgather(np.frombuffer(data.ljust(size, b"\0"), np.uint8))
            ]
        except (RuntimeError, ValueError) as error:
            self._lost = True
            raise LostProcessError(
                "Another process has died or cannot be reached. Start them all again: with a checkpoint, they "
                "go on from where they were."
            ) from error


def _raise_any_failure(messages: list[_Message]) -> None:
    for topic, body in messages:
        if topic == _LEAVE and body:
            name, text = json.loads(body)
            error = next((kind for kind in _RELAYED if kind.__name__ == name), RuntimeError)(text)
            error.relayed = True  # type: ignore[union-attr]
            raise error
