// A fragment of a kernel: it stores `state` for `output`. A split launch leaves a partial state for
// each output and split, and any other writes the result.
#if ARGRED_SPLIT
((ARGRED_DEVICE ArgredOp::State*)
     partials)[uint64_t(output) * threadgroups_per_grid.y + threadgroup_position_in_grid.y] = state;
#elif ARGRED_DIVIDES
ArgredOp::store_divided(state, settings->divisor, output, ARGRED_OUTPUTS);
#else
ArgredOp::store(state, output, ARGRED_OUTPUTS);
#endif
