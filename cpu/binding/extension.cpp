// The Python binding.

#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "folds.h"
#include "sampler.h"
#include "searches.h"

namespace nb = nanobind;

namespace argred {
namespace {

// The tuples are Format of formats.py, and Order, ArgReduction and TopK of base.py.
using FormatTuple = std::tuple<int, int, int>;
using ReductionTuple = std::tuple<std::vector<int>, bool, std::tuple<bool, bool>, bool, bool>;
using TopKTuple = std::tuple<std::vector<int>, int, bool, bool, bool, bool>;

Ordering ordering_of(FormatTuple format, bool largest, bool skip_nan) {
  const auto [kind, width, exponent] = format;
  return {ArgredKind(kind), width, exponent, largest, skip_nan};
}

Arrays bind_arg_reduce(const Engine& engine, const mx::array& a, FormatTuple format,
                       ReductionTuple request, mx::StreamOrDevice stream) {
  auto& [axes, keepdims, order, with_values, host_bound] = request;
  const auto [largest, skip_nan] = order;
  const Ordering ordering = ordering_of(format, largest, skip_nan);
  return start(engine, a, ArgReduction{{{std::move(axes)}, ordering, with_values}, keepdims},
               stream);
}

// `op` is a place in FoldOp of base.py.
Arrays bind_fold(const Engine& engine, const mx::array& a, FormatTuple format, int op,
                 mx::Dtype dtype, std::vector<int> axes, bool keepdims, mx::StreamOrDevice stream) {
  const auto [kind, width, exponent] = format;
  const Folding folding = {FoldOp(op), ArgredKind(kind), width, exponent};
  return start(engine, a, Fold{{std::move(axes)}, keepdims, folding, dtype, false}, stream);
}

Arrays bind_top_k(const Engine& engine, const mx::array& a, FormatTuple format, TopKTuple request,
                  mx::StreamOrDevice stream) {
  auto& [axes, k, largest, ties_last, with_values, only_values] = request;
  const Ordering ordering = ordering_of(format, largest, false);
  return start(engine, a, TopK{{{std::move(axes)}, ordering, with_values}, k, ties_last}, stream);
}

// Sampling of base.py.
using SamplingTuple = std::tuple<decltype(Sampling::settings), int64_t, bool, bool, bool, int64_t>;

Arrays bind_sample(const Engine& engine, const Arrays& arrays, FormatTuple format,
                   SamplingTuple request, mx::StreamOrDevice stream) {
  const auto [settings, rows_a_key, key_is_global, with_logprobs, filter_first, min_tokens] =
      request;
  return SamplePrimitive::apply(engine, arrays, ordering_of(format, true, false),
                                {settings, rows_a_key, filter_first, min_tokens}, with_logprobs,
                                mx::to_stream(stream));
}

}  // namespace
}  // namespace argred

NB_MODULE(_native, m) {
  using namespace argred;
  using namespace nb::literals;

  m.def("isas", [] {
    std::vector<std::string_view> names;
    for (const Isa* isa : supported_isas()) names.push_back(isa->name);
    return names;
  });

  nb::class_<Engine>(m, "Engine")
      .def(
          "__init__",
          [](Engine* self, std::string_view isa, int threads, int64_t bytes_per_thread) {
            new (self) Engine{&find_isa(isa), {threads, bytes_per_thread}};
          },
          "isa"_a, "threads"_a, "bytes_per_thread"_a = kBytesPerThread)
      .def_prop_ro("isa", [](const Engine& self) { return self.isa->name; })
      .def_prop_ro("threads", [](const Engine& self) { return self.budget.threads; })
      .def("fold", bind_fold, "a"_a, "format"_a, "op"_a, "dtype"_a, "axes"_a, "keepdims"_a,
           "stream"_a.none())
      .def("arg_reduce", bind_arg_reduce, "a"_a, "format"_a, "reduction"_a, "stream"_a.none())
      .def("sample", bind_sample, "arrays"_a, "format"_a, "request"_a, "stream"_a.none())
      .def("top_k", bind_top_k, "a"_a, "format"_a, "request"_a, "stream"_a.none());
}
