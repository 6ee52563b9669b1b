"""Keeps the processes of a ``jax.distributed`` job in step, even through errors and Ctrl-C.

Every message is an all-gather that begins with a frame of a fixed size. Any message, including the report of
a failure, therefore matches the all-gather that the other processes are waiting in, and none of them hangs.
Nothing is pickled.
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

# The header holds the topic, whether Ctrl-C was pressed, and the length of the body.
_HEADER = struct.Struct("<16s?Q")
_FRAME_BYTES = 2048
_LEAVE = "leave"
_RELAYED = KeyboardInterrupt, MemoryError, OSError, ValueError  # Other errors arrive as ``RuntimeError``.

_alone: ContextVar[bool] = ContextVar("alone", default=False)
_group: ContextVar["ProcessGroup | None"] = ContextVar("group", default=None)


class LostProcessError(ConnectionError):
    """Another process has died, or cannot be reached."""


@contextmanager
def this_process_only() -> Iterator[None]:
    """Make jaxfs ignore the other processes of a ``jax.distributed`` job, within a ``with`` statement.

    Normally every process must make the same calls to ``fit``, ``score_subsets``, ``assess`` and ``compare``.
    They share the scoring, and only the first writes files. Inside this context a process does all its own work
    and writes its own files. Use it to select in one process only, or on a different table in each. Without
    ``jax.distributed`` it has no effect.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> with jaxfs.this_process_only():
        ...     selector = jaxfs.FeatureSelector("forward", "cfs").fit(X, y)
        >>> selector.get_support(indices=True)
        array([2, 3])
    """
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


def count_processes() -> int:
    """How many processes share the work. It is 1 off the main thread, since threads could send in any order."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    return (
        jax.process_count() if jax.distributed.is_initialized() and on_main_thread and not _alone.get() else 1
    )


def is_first_process() -> bool:
    return count_processes() == 1 or jax.process_index() == 0


def current_group() -> "ProcessGroup | None":
    """The processes of the enclosing ``collective`` context, if there are several."""
    return _group.get() if count_processes() > 1 else None


@contextmanager
def collective(job: str) -> Iterator[None]:
    """A context that all processes enter and leave together. An error in one of them is raised in all.

    Every public job runs in one, so this is also where a forked process stops using its parent's workers.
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
            group.raise_if_interrupted()
            yield
        except BaseException as error:
            group.leave(error)
            raise
        group.leave(None)


def from_all(value: Any) -> list[Any]:
    """Send a JSON value to every process, and return the values of all of them in order."""
    group = current_group()
    return (
        [value] if group is None else list(map(json.loads, group.gather("all", json.dumps(value).encode())))
    )


def from_first(value: Any) -> Any:
    """The JSON value that the first process passed, on every process."""
    return from_all(value if is_first_process() else None)[0] if current_group() else value


class _Message(NamedTuple):
    topic: str
    body: bytes


class ProcessGroup:
    """The processes that exchange messages during the outermost ``collective`` context."""

    def __init__(self) -> None:
        self.size, self.index = jax.process_count(), jax.process_index()
        counts = Counter(device.process_index for device in jax.devices())
        if len(set(counts.values())) > 1:
            listed = ", ".join(str(counts[index]) for index in range(self.size))
            raise ValueError(f"Every process needs the same number of devices, but they have {listed}.")
        # Wait here for the slowest process, since the first message on CPUs times out after 30 s. Older JAX
        # waits inside ``live_devices`` and returns a list, while newer JAX returns a context manager.
        if not isinstance(barrier := live_devices(jax.devices()), list):
            with barrier:
                pass
        self._pressed = self._pressed_anywhere = self._raised = self._lost = False

    def gather(self, topic: str, body: bytes = b"") -> list[bytes]:
        """Exchange bytes with every process. Raise an error if one has failed, left or sent another topic."""
        messages = self._exchange(_Message(topic, body))
        _raise_any_failure(messages)
        if len({message.topic for message in messages}) > 1:
            raise ValueError(
                "The processes are out of step. Each must make the same jaxfs calls, in the same order."
            )
        return [message.body for message in messages]

    def leave(self, error: BaseException | None) -> None:
        """Tell the others how this process's work ended, and repeat that until they have all left too."""
        if self._lost:
            return
        leaving = _Message(_LEAVE, b"" if error is None else self._describe(error))
        messages = self._exchange(leaving)
        while any(message.topic != _LEAVE for message in messages):
            messages = self._exchange(leaving)
        if error is None:
            _raise_any_failure(messages)
            self.raise_if_interrupted()
        self._raised = self._pressed_anywhere

    def note_ctrl_c(self, *_: Any) -> None:
        """Defer the first Ctrl-C, which could otherwise interrupt a message. A second one kills the process."""
        self._pressed = True
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    def raise_if_interrupted(self) -> None:
        """Raise ``KeyboardInterrupt`` if any process got Ctrl-C, but only once, as a terminal sends it to all."""
        if self._pressed_anywhere and not self._raised:
            self._raised = True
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
            # Round up to a power of two, since each size is compiled separately.
            size = max(_FRAME_BYTES, 1 << n_more.bit_length())
            rows = list(map(bytes.__add__, rows, self._all_gather(data[_FRAME_BYTES:], size)))
        self._pressed_anywhere |= any(pressed)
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
