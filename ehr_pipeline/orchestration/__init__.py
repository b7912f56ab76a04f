"""Dagster's assets, partitions, checks, jobs and sensors. No other package imports Dagster."""
