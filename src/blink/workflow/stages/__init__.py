"""The functions that the rules call. Each reads and writes a study's files."""
