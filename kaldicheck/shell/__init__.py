"""One parse tree of a shell script, and questions to it. Nothing here reads a file or runs anything."""
