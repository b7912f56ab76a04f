"""From a table of results to statistics, figures and one page. docs/statistics.md states each method."""
