"""jaxfs beside the best alternative, in one run."""
