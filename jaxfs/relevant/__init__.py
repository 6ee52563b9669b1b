"""Finds every column that is related to the target, at a stated false discovery rate.

Each column is scored beside decoys, which are copies of it with their rows shuffled. The decoys that score as well
as a list of columns say how many false ones to expect in that list.

- ``procedure.py`` is the entry point, and ``result.py`` holds its answer.
- ``codes.py`` bins the table once, and ``clusters.py`` joins correlated columns. Neither sees the target.
- ``draws.py`` draws the decoys and the half samples.
- ``rounds.py`` scores columns and decoys, by ``half_samples.py``, ``association.py`` and ``pairs.py``.
- ``q_values.py`` turns those scores into q-values.
"""
