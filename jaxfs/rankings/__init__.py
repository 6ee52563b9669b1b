"""Rankings, which give each feature a score so that a search can order them."""
