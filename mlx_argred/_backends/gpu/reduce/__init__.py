"""argmax and the reductions on a GPU."""
