"""JSON-lines manifests, read into the model of a data directory."""
