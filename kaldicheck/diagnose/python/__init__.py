"""The rules for Python stages: who failed first, which failures a program caught, and why it died."""
