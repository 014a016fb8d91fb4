"""The Python interface: `cluster` for tables in memory, and estimators with scikit-learn's interface."""
