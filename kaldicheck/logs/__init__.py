"""Log text as records, and the catalogue of messages that `run` and `explain` share."""
