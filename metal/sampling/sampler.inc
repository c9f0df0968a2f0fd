// A fragment of each of the sampler's kernels. It needs `row` and `length`.
const auto settings = argred_cast<ArgredSamplingSettings>(&carrier_strides[0]);
const ArgredSampler sampler = argred_sampler(
    settings, key, argred_setting(settings->temperature, temperature, row),
    argred_setting(settings->top_k, top_k, row), argred_setting(settings->top_p, top_p, row),
    argred_setting(settings->min_p, min_p, row), row, length);
