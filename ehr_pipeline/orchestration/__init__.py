"""Dagster's assets, partitions, checks, jobs and sensors. No other package imports Dagster."""

import warnings

# Checks of partitioned assets are still marked as a preview.
warnings.filterwarnings("ignore", message=".*partitions_def.*preview")
