"""Nearest-neighbour votes under many masks at once: the kernel of ``EDT``, ``KNN`` and ``SmoothNeighbours``.

``EDT`` and ``KNN`` take hard votes, in which a training row votes fully or not at all. Every back end finds
them in two steps. An *approximate pass* computes rounded distances with a known error bound. *Exact
reranking* then measures again only the queries whose winner could change within that bound.
``SmoothNeighbours`` takes smooth votes, which fade with distance and need no reranking.

For a numeric target the same rows vote, and the prediction is their weighted mean. Only the CPU computes it.

The files, in reading order:

What all back ends share
- ``evaluator.py``: the base class of ``EDT`` and ``KNN``, which binds a task to a back end.
- ``cost.py``: the estimate of time that decides between the CPU and an accelerator.
- ``scaling.py``: scales a fold's columns, and applies the rule for missing values.
- ``scaled_fold.py``: defines distances, ties and hard votes, and the form in which back ends take a fold.

Hard votes on the CPU, in Numba
- ``cpu.py``: the entry point, which lays out a fold and divides the work among threads.
- ``cpu_layout.py``: the arrays that the loops read.
- ``cpu_schedule.py``: finds the partial sums that several masks share.
- ``tiles.py``: vector operations on a tile of distances.
- ``cpu_distances.py``: computes the scheduled sums, and bounds their rounding error.
- ``cpu_votes.py``: the approximate pass.
- ``cpu_rerank.py``: exact reranking.
- ``cpu_means.py``: averages a numeric target over the rows that vote.

Hard votes on an accelerator, in JAX
- ``device.py``: the entry point, and the choice between the ``xla`` and ``hopper`` back ends.
- ``buckets.py``: pads and stacks the folds, with the training rows in buckets of one class each.
- ``matmul.py``: distances as one float16 matrix product, and its error bound.
- ``candidates.py``: what the approximate pass returns.
- ``live_queue.py``: skips the masks that need no score. The CPU back end is never given such masks.
- ``xla.py``: the approximate pass for any device.
- ``hopper.py``: the approximate pass for H100 and H200 GPUs.
- ``rerank.py``: exact reranking.

Smooth votes
- ``smooth.py``: defines the votes and their loss.
- ``smooth_cpu.py``: computes them on the CPU.
- ``smooth_xla.py``: computes them on an accelerator.

``tests/evaluators/neighbours`` checks every back end against a brute force in float64.
"""
