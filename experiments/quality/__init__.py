"""How well the default's subsets hold up on unseen rows, beside other selectors'."""
