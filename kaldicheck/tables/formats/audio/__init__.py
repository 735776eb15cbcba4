"""Audio files, alone or inside an archive: their format, their length, and whether they are whole."""
