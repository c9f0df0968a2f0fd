// The run-time numbers of a launch for top-k. Python fills in the fields by name.
#pragma once

struct ArgredTopKSettings {
  int64_t k;
  int64_t ties_last;
  int64_t has_tiles;  // whether an earlier launch has found each tile's best
  int64_t tile_bits;  // a tile has 2^tile_bits packs
  int64_t selected;   // entries a row that select.metal leaves on the device, or 0
  int64_t merges;     // whether this launch of sort_runs.metal merges runs, or makes the first ones
  int64_t run_bits;   // a run that it merges is the work of 2^run_bits threadgroups
  int64_t is_last;    // whether it writes the results
};
