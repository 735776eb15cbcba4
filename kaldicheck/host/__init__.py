"""Measures disks, memory, limits and processes: through psutil, and through /proc for what psutil omits."""
