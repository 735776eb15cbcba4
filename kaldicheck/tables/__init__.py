"""Kaldi tables: specifiers, scp files and archives."""
