// A part of both of the sampler's bodies, since MLX passes only the shapes that a body names.
// It needs `row` and `length`.
const ArgredSampler sampler = argred_sampler(
    key + 2 * argred_setting(&key_shape[0], row), row,
    temperature[argred_setting(&temperature_shape[0], row)],
    top_k[argred_setting(&top_k_shape[0], row)], top_p[argred_setting(&top_p_shape[0], row)],
    min_p[argred_setting(&min_p_shape[0], row)], &settings_shape[0], length);
