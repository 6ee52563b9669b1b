"""scikit-learn's interface to the searches and evaluators."""
