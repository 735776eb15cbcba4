"""What Python programs print as they fail: tracebacks, the reports of launchers, and losses that are NaN."""
