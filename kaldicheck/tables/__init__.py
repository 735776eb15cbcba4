"""Kaldi tables: scp files and archives."""
