"""Facts about Kaldi, with no I/O: specifiers, programs, command lines and launchers."""
