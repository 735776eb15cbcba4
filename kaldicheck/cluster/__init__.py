"""Jobs that go through a launcher: its arguments, the words that add supervision, and the record of a job."""
