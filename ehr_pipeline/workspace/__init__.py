"""What every other package stands on: the settings, the folder that holds all state, its keys, and our errors."""
