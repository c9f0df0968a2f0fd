"""What every layer shares: requests, dtypes, the table of reductions and the call cache."""
