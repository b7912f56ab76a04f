"""The reference solutions: they fetch records through the real tools, and apply the rule of a template."""
