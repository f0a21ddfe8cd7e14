"""What a reader opens: the summary, tables, the explorer and the paper index."""
