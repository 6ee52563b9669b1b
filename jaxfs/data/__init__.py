"""Reading, encoding and splitting tables."""
