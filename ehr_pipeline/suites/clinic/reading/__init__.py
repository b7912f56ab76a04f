"""Reading a chart as a careful reader would, from its records and notes alone. Nothing here sees a label."""
