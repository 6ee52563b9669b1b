"""A peer's script: reads a CSV file with pandas, and runs the peer that is pickled on standard input."""

import pickle
import sys

import pandas as pd

from experiments.benchmarks.breadth.tables import TARGET, Arrays

if __name__ == "__main__":
    peer, n_jobs = pickle.load(sys.stdin.buffer)
    table = pd.read_csv(sys.argv[1])
    labels = table.pop(TARGET)
    peer.run(Arrays.of(table, labels), n_jobs)
