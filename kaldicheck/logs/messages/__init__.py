"""The catalogue's entries, by who prints them. Within a module the first entry that matches wins."""
