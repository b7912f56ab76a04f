"""An export of patient records as typed Parquet, cut into nested tiers, with a JSON snapshot of each patient."""
