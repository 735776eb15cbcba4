"""Reports as terminal text, JSON, a monitoring line and Prometheus metrics."""
