"""What the commands and the batches share: from settings to a forest, and from a forest to files.

forests  the estimator for a task and some settings
counts   recognising raw counts, and scaling them
results  the files that describe a fitted forest; `summaries` writes summary.json
tables   CSV files that are safe to open in a spreadsheet
folders  putting finished files in place, without harm to earlier ones
errors   exceptions as sentences; `interrupts` deals with Ctrl-C during imports
"""
