// A fragment of a kernel whose threadgroups, along x and z, each take one row.
const ArgredLayout layout = argred_layout(&x_shape[0], &x_strides[0]);
const ARGRED_COUNT row =
    argred_group_number<ARGRED_COUNT>(threadgroup_position_in_grid, threadgroups_per_grid.x);
if (row >= argred_count<ARGRED_COUNT>(layout.kept)) return;
