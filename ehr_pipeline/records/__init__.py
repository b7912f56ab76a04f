"""Synthea CSVs as typed Parquet, cut into nested tiers, with a JSON snapshot of each patient."""
