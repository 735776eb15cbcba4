"""Pure functions from stage records and evidence to findings."""
