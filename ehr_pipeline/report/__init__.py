"""From a table of results to statistics, figures and one page. docs/decision.md states the methods."""
