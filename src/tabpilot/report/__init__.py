"""Charts, pages and progress: how results are shown to people."""
