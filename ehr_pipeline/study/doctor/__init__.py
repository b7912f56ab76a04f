"""What would stop a run, found out before it starts: the machine, the data, each model and each server."""
