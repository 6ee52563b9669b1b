"""The figures as Markdown."""

from collections.abc import Iterator, Sequence

from experiments.benchmarks.breadth.processes import Row

_LONG_SECONDS, _AIM = 5, 2


def heading(family: str) -> str:
    first, second = ("Empty cache", "Filled") if family == "commands" else ("Cold", "Warm")
    columns = family.capitalize(), "Table", first, second, "Peer", first, second, "Speed-up"
    return f"\n| {' | '.join(columns)} |\n|---|---|--:|--:|---|--:|--:|--:|"


def line(row: Row) -> str:
    job = row.job
    peer = ("plain loop" if job.peer is None else job.peer.name) + " *" * row.scaled
    ratios = " / ".join(
        f"{_figure(theirs / ours)}x" for ours, theirs in zip(row.ours, row.theirs, strict=True)
    )
    cells = f"`{job.ours}`", job.table, *map(_figure, row.ours), peer, *map(_figure, row.theirs), ratios
    return f"| {' | '.join(cells)} |"


def findings(rows: Sequence[Row]) -> Iterator[str]:
    """The first-ever times, the jobs that miss the aim, and the others where a peer is faster."""
    yield "\nTimes are in seconds. * The peer's time is scaled up from a share of the job."
    if firsts := [f"{row.job.name}: {_figure(row.first_ever)} s" for row in rows if row.first_ever]:
        yield f"\nThe first call ever, with an empty Numba cache: {'; '.join(firsts)}."
    short, slower, slower_cold = [], [], []
    for row in rows:
        for state, ours, theirs in zip(("cold", "warm"), row.ours, row.theirs, strict=True):
            entry = theirs / ours, f"{row.job.name}, {state}: {_figure(ours)} s against {_figure(theirs)} s"
            if theirs > _LONG_SECONDS and theirs / ours < (1 if row.job.same_model else _AIM):
                short.append(entry)
            elif theirs < ours and state == "warm":
                slower.append(entry)
            elif theirs < ours and row.theirs.warm >= row.ours.warm:
                slower_cold.append(row.job.name)
    titles = (
        f"The peer takes over {_LONG_SECONDS} s, and we are under {_AIM}x (1x with the same scikit-learn model)",
        f"The peer takes under {_LONG_SECONDS} s, and is faster even warm",
    )
    for title, entries in zip(titles, (short, slower), strict=True):
        yield f"\n{title}:\n" if entries else f"\n{title}: none."
        yield from (f"- {text} ({_figure(ratio)}x)" for ratio, text in sorted(entries))
    yield f"\nThe peer takes under {_LONG_SECONDS} s, and is faster only cold: {'; '.join(slower_cold) or 'none'}."


def _figure(number: float) -> str:
    """Two significant digits, without an exponent."""
    return f"{float(f'{number:.2g}'):,f}".rstrip("0").rstrip(".")
