// The Python binding. Each method of Engine turns a request of _core/requests.py into a function.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <map>
#include <optional>

#include "penalizer.h"
#include "ragged.h"
#include "reductions.h"
#include "router.h"
#include "sampler.h"
#include "searches.h"

namespace nb = nanobind;

namespace argred {
namespace {

template <typename T>
T field(nb::handle object, const char* name) {
  return nb::cast<T>(object.attr(name));
}

// `format` is a Format of _core/dtypes.py.
Ordering ordering_of(nb::handle format, bool largest = true, bool skip_nan = false) {
  static const std::map<std::string, ArgredKind> kinds = {
      {"UNSIGNED", ARGRED_UNSIGNED}, {"SIGNED", ARGRED_SIGNED}, {"FLOAT", ARGRED_FLOAT}};
  return {kinds.at(field<std::string>(format, "kind")), field<int>(format, "width"),
          field<int>(format, "exponent"), largest, skip_nan};
}

ReducedAxes axes_of(nb::handle request) { return {field<std::vector<int>>(request, "axes")}; }

template <typename Request>
nb::object function_of(Engine engine, Request request, mx::StreamOrDevice stream) {
  return nb::cpp_function([=](const mx::array& a) { return start(engine, a, request, stream); });
}

nb::object arg_reduction(Engine engine, nb::handle request, nb::handle format,
                         mx::StreamOrDevice stream) {
  const nb::object order = request.attr("order");
  const Search search = {
      axes_of(request),
      ordering_of(format, field<bool>(order, "largest"), field<bool>(order, "skip_nan")),
      field<bool>(request, "with_values")};
  return function_of(engine, ArgReduction{search, field<bool>(request, "keepdims")}, stream);
}

nb::object top_k_request(Engine engine, nb::handle request, nb::handle format,
                         mx::StreamOrDevice stream) {
  const Search search = {
      axes_of(request),
      ordering_of(format, field<bool>(request, "largest"), field<bool>(request, "skip_nan")),
      field<bool>(request, "with_values")};
  const TopK top = {search, field<int>(request, "k"), field<bool>(request, "ties_last"),
                    field<bool>(request, "sorted")};
  if (!field<bool>(request, "with_lengths")) return function_of(engine, top, stream);
  return nb::cpp_function([=](const mx::array& a, const mx::array& lengths) {
    return RaggedTopKPrimitive::apply(engine, a, lengths, top, mx::to_stream(stream));
  });
}

nb::object routing_request(Engine engine, nb::handle request, nb::handle,
                           mx::StreamOrDevice stream) {
  static const std::map<std::string, Score> scores = {{"softmax", Score::kSoftmax},
                                                      {"sigmoid", Score::kSigmoid},
                                                      {"chosen_softmax", Score::kChosenSoftmax}};
  const auto score = field<std::optional<std::string>>(request, "score");
  const auto dtype = field<mx::Dtype>(request, "dtype");
  const Routing routing = {.k = field<int64_t>(request, "k"),
                           .score = score ? scores.at(*score) : Score::kLogits,
                           .format = format_of(dtype),
                           .score_format = format_of(field<mx::Dtype>(request, "score_dtype")),
                           .choice_format = format_of(field<mx::Dtype>(request, "choice_dtype")),
                           .step_format = format_of(field<mx::Dtype>(request, "step_dtype")),
                           .groups = field<int64_t>(request, "groups"),
                           .keep_groups = field<int64_t>(request, "keep_groups"),
                           .normalize = field<bool>(request, "normalize"),
                           .ties_last = field<bool>(request, "ties_last"),
                           .group_ties_last = field<bool>(request, "group_ties_last"),
                           .worst_first = field<bool>(request, "worst_first"),
                           .groups_by_best = field<bool>(request, "groups_by_best"),
                           .drops_to_zero = field<bool>(request, "drops_to_zero"),
                           .scale = field<float>(request, "scale"),
                           .epsilon = field<float>(request, "epsilon")};
  return nb::cpp_function([=](nb::args arrays) {
    return RoutePrimitive::apply(engine, nb::cast<Arrays>(arrays), routing, dtype,
                                 mx::to_stream(stream));
  });
}

nb::object reduction(Engine engine, nb::handle request, nb::handle format,
                     mx::StreamOrDevice stream) {
  const Ordering element = ordering_of(format);
  const auto dtype = field<mx::Dtype>(request, "dtype");
  const Operation operation = {reduce_op_named(field<std::string>(request, "op")), element.kind,
                               element.bits, element.exponent, dtype == mx::float32};
  const Reduction reduction = {axes_of(request), field<bool>(request, "keepdims"), operation, dtype,
                               false};
  return function_of(engine, reduction, stream);
}

nb::object sampling(Engine engine, nb::handle request, nb::handle format,
                    mx::StreamOrDevice stream) {
  using Setting = std::variant<mx::array, double>;
  const Sampling fixed = {.settings = {},
                          .rows_a_key = field<int64_t>(request, "rows_a_key"),
                          .filter_first = field<bool>(request, "filter_first"),
                          .min_tokens = field<int64_t>(request, "min_tokens")};
  const Ordering ordering = ordering_of(format);
  const bool with_logprobs = field<bool>(request, "with_logprobs");
  return nb::cpp_function([=](const mx::array& logits, const mx::array& key, Setting temperature,
                              Setting top_k, Setting top_p, Setting min_p) {
    Sampling sampling = fixed;
    Arrays arrays = {logits, key};
    auto number = sampling.settings.begin();
    for (const Setting* setting : {&temperature, &top_k, &top_p, &min_p}) {
      if (const auto* array = std::get_if<mx::array>(setting)) {
        arrays.push_back(*array);
      } else {
        *number = std::get<double>(*setting);
      }
      number++;
    }
    return SamplePrimitive::apply(engine, arrays, ordering, sampling, with_logprobs,
                                  mx::to_stream(stream));
  });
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
      .def(
          "penalize",
          [](Engine self, Arrays arrays, mx::StreamOrDevice stream) {
            return PenalizePrimitive::apply(self, std::move(arrays), mx::to_stream(stream));
          },
          "arrays"_a, "stream"_a.none())
      .def("ArgReduction", arg_reduction, "request"_a, "format"_a, "stream"_a.none())
      .def("TopK", top_k_request, "request"_a, "format"_a, "stream"_a.none())
      .def("Reduction", reduction, "request"_a, "format"_a, "stream"_a.none())
      .def("Routing", routing_request, "request"_a, "format"_a, "stream"_a.none())
      .def("Sampling", sampling, "request"_a, "format"_a, "stream"_a.none());
}
