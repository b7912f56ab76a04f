"""From settings to results: which cells are planned, what the ledger holds of each, and running the rest."""
