"""Public kernel suites: reading their problems, and calling their solutions."""
