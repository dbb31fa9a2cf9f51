"""The files of a report. The Snakefile reads this, so it imports nothing."""

FORMATS = ("png", "pdf")

# The tables that the report adds to those of the analysis.
TABLES = ("answers", "findings", "skipped", "grader_disagreements", "published")
