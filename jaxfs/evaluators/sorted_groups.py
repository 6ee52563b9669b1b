"""``majorities.majority_weights`` for accelerators, which sort faster than they hash."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int

from jaxfs._utils.arrays import pad_to
from jaxfs._utils.compiling import jit_recent
from jaxfs._utils.devices import to_device
from jaxfs._utils.memory import device_budget
from jaxfs._utils.tiling import slices
from jaxfs.data.grouping import CodedColumns
from jaxfs.evaluators.majorities import Voters

_WORD_BITS = 31
_BYTES_PER_ROW = 64  # of one mask's sorts and sums
_BATCH_SIZE = 64


class SortedGroups:
    """Packs each row's codes into words, so that a mask projects a row by clearing bits."""

    def __init__(self, columns: CodedColumns, voters: Voters) -> None:
        widths = np.array(
            [max(1, int(largest).bit_length()) for largest in columns.codes.max(axis=1)], np.int32
        )
        shifts, self._word_starts, used = np.zeros_like(widths), [], _WORD_BITS
        for feature, width in enumerate(widths):
            if used + width > _WORD_BITS:
                self._word_starts.append(feature)
                used = 0
            shifts[feature], used = used, used + width
        self._fields = ((1 << widths) - 1) << shifts
        words = np.bitwise_or.reduceat(columns.codes << shifts[:, None], self._word_starts)
        # Padding rows have no weight, so they change no entry's majority.
        self._n_words, n_rows = map(_power_of_two, words.shape)
        words, labels, weights = (
            each[..., voters.by_class] for each in (words, voters.labels, voters.weights)
        )
        self._rows = to_device(
            (pad_to(words, self._n_words, n_rows), pad_to(labels, n_rows), pad_to(weights, n_rows))
        )
        n_fitting = device_budget(self._rows[0].device) // (_BYTES_PER_ROW * n_rows)
        self._batch_size = max(1, min(_BATCH_SIZE, n_fitting))

    def majority_weights(self, masks: Bool[np.ndarray, "masks features"]) -> Int[np.ndarray, " masks"]:
        """For each mask, the weight of the rows that have their entry's majority class."""
        totals = np.empty(len(masks), np.int64)
        for batch in slices(len(masks), self._batch_size):
            kept_bits = np.bitwise_or.reduceat(masks[batch] * self._fields, self._word_starts, axis=1)
            padded = pad_to(kept_bits, self._batch_size, self._n_words)
            totals[batch] = np.asarray(_majority_weights(padded, *self._rows))[: len(kept_bits)]
        return totals


def _power_of_two(count: int) -> int:
    return 1 << (count - 1).bit_length()


@jit_recent
def _majority_weights(
    kept_bits: Int[Array, "masks words"],
    words: Int[Array, "words rows"],
    labels: Int[Array, " rows"],
    weights: Int[Array, " rows"],
) -> Int[Array, " masks"]:
    """The rows come sorted by class, and stable sorts keep them so within each entry."""
    rows = jnp.arange(len(labels), dtype=jnp.int32)

    def one_mask(bits: Int[Array, " words"]) -> Int[Array, ""]:
        used_first = jnp.argsort(bits == 0)

        def split(step: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            """Split the entries by one more word."""
            (entries, order), word = state, used_first[step]
            entries, keys, order = lax.sort((entries, words[word, order] & bits[word], order), num_keys=2)
            return _number_runs(entries, keys), order

        entries, order = lax.fori_loop(0, jnp.count_nonzero(bits), split, (jnp.zeros_like(rows), rows))
        cells, nothing = _number_runs(entries, labels[order]), jnp.zeros_like(weights)
        cell_weights = nothing.at[cells].add(weights[order])
        return nothing.at[entries].max(cell_weights[cells]).sum()

    return jax.vmap(one_mask)(kept_bits)


def _number_runs(firsts: Int[Array, " rows"], seconds: Int[Array, " rows"]) -> Int[Array, " rows"]:
    """Number the runs of rows that agree on both keys."""
    opens_run = (firsts[1:] != firsts[:-1]) | (seconds[1:] != seconds[:-1])
    return jnp.cumsum(jnp.pad(opens_run, (1, 0)), dtype=jnp.int32)
