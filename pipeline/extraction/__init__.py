"""Running estimators over videos."""
