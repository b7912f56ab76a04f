"""Cells: the approaches, the agent loop, scoring, the judge, and the ledger that keeps what was paid for."""
