// Guards memory, allocates, releases the GIL and calls. Python words the errors that users see.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>

#include "dispatch.h"
#include "excess.h"

namespace py = pybind11;
using namespace leakwise;

namespace {

constexpr size_t kLongestTransform = size_t{1} << 29;

void require(bool holds, const char* what) {
  if (!holds) throw py::value_error(what);
}

/// A float32 array seen as rows along its last axis. Nothing is converted, which keeps small calls cheap.
struct Rows {
  explicit Rows(const py::array& source) : array(source) {
    require(py::isinstance<py::array_t<float, py::array::c_style>>(array) && array.ndim() >= 1,
            "expected a contiguous float32 array");
    data = static_cast<const float*>(array.data());
    n = array.shape(array.ndim() - 1);
    for (py::ssize_t axis = 0; axis + 1 < array.ndim(); ++axis) count *= array.shape(axis);
  }

  /// A new array with the same leading axes, and `tail` in place of the last.
  py::array_t<float> result(std::initializer_list<size_t> tail) const {
    std::vector<py::ssize_t> shape(array.shape(), array.shape() + array.ndim() - 1);
    shape.insert(shape.end(), tail.begin(), tail.end());
    return py::array_t<float>(std::move(shape));
  }

  std::vector<float> values() const { return {data, data + count * n}; }

  const py::array& array;
  const float* data;
  size_t count = 1, n;
};

template <class Work>
py::array_t<float> fill(py::array_t<float> result, Work work) {
  float* out = result.mutable_data();
  if (result.size() > 0) {
    py::gil_scoped_release release;
    work(out);
  }
  return result;
}

float* writable(py::array& array, size_t rows, size_t least_columns, size_t most_columns) {
  const Rows view(array);
  require(view.count >= rows && view.n >= least_columns && view.n <= most_columns, "an output has the wrong shape");
  return static_cast<float*>(array.mutable_data());
}

template <class Sample>
py::array_t<float> convert(void (*kernel)(const Sample*, size_t, float*), const py::array& array) {
  require(py::isinstance<py::array_t<Sample, py::array::c_style>>(array), "expected a contiguous array of that type");
  const auto* x = static_cast<const Sample*>(array.data());
  const size_t n = array.size();
  return fill(py::array_t<float>(std::vector<py::ssize_t>(array.shape(), array.shape() + array.ndim())),
              [&](float* out) { kernel(x, n, out); });
}

const float* bin_weights(const Transform& transform, const py::array& weights) {
  const Rows view(weights);
  require(view.count == 1 && view.n == transform.size / 2 + 1, "expected one weight for each bin");
  return view.data;
}

void require_bins(Range bins, size_t size) {
  require(bins.first < bins.second && bins.second <= size / 2 + 1, "bins are out of range");
}

py::array_t<int32_t> bin_array(const std::vector<int32_t>& bins) {
  return py::array_t<int32_t>(bins.size(), bins.data());
}

void bind_plans(py::module_& module) {
  py::class_<RowPlan, std::shared_ptr<RowPlan>>(module, "RowPlan")
      .def("run", [](const RowPlan& plan, const py::array& array) {
        const Rows x(array);
        require(x.n == plan.inputs, "rows have the wrong length");
        return fill(x.result({plan.outputs}), [&](float* out) { plan.run(x.data, x.count, out); });
      });

  py::class_<MagnitudePlan, RowPlan, std::shared_ptr<MagnitudePlan>>(module, "MagnitudePlan")
      .def("bins", [](const MagnitudePlan& plan) { return bin_array(plan.bins); });

  py::class_<FramePlan, std::shared_ptr<FramePlan>>(module, "FramePlan")
      .def("run", [](const FramePlan& plan, const py::array& array) {
        const Rows x(array);
        return fill(x.result({plan.frames(x.n), plan.outputs}),
                    [&](float* out) { plan.run(x.data, x.count, x.n, out); });
      });

  py::class_<WindowPlan, std::shared_ptr<WindowPlan>>(module, "WindowPlan")
      .def("bins", [](const WindowPlan& plan) { return bin_array(plan.bins); })
      .def("run", [](const WindowPlan& plan, const py::array& array, py::array unit, std::optional<py::array> level,
                     py::array magnitudes, py::array pooled) {
        const Rows x(array);
        require(x.n == plan.inputs, "rows have the wrong length");
        const size_t stride = Rows(pooled).n;
        float* unit_out = writable(unit, x.count, x.n, x.n);
        float* level_out = level ? writable(*level, x.count, x.n, x.n) : nullptr;
        float* magnitudes_out = writable(magnitudes, x.count, plan.bins.size(), plan.bins.size());
        float* pooled_out = writable(pooled, x.count, plan.pooled_values, stride);
        py::gil_scoped_release release;
        plan.run(x.data, x.count, unit_out, level_out, magnitudes_out, pooled_out, stride);
      });

  py::class_<ResamplePlan, std::shared_ptr<ResamplePlan>>(module, "ResamplePlan")
      .def("run",
           [](const ResamplePlan& plan, const py::array& array, int64_t start, uint64_t remainder, size_t count) {
             const Rows x(array);
             require((x.n > 0 || count == 0) && remainder < plan.denominator, "no samples, or a phase out of range");
             return fill(x.result({count}), [&](float* out) {
               for (size_t r = 0; r < x.count; ++r)
                 plan.run(x.data + r * x.n, x.n, start, remainder, out + r * count, count);
             });
           });
}

void bind_transform(py::module_& module) {
  py::class_<Transform, std::shared_ptr<Transform>>(module, "Transform")
      .def("filter",
           [](const Transform& self, const py::array& weights) { return self.filter(bin_weights(self, weights)); })
      .def("magnitudes", &Transform::magnitudes)
      .def("levels",
           [](const Transform& self, const py::array& weights, size_t blocks, std::vector<Range> bands, bool centre,
              bool rounds_alike) {
             require(blocks >= 1 && blocks <= self.size, "blocks are out of range");
             for (const Range& band : bands) require_bins(band, self.size);
             return self.levels(bin_weights(self, weights), blocks, std::move(bands), centre, rounds_alike);
           })
      .def("windows", [](const Transform& self, Range band, std::shared_ptr<FramePlan> frames, const py::array& array) {
        const Rows pooling(array);
        require_bins(band, self.size);
        require(frames && pooling.n > 0 && pooling.n == frames->frames(self.size), "expected a weight for each frame");
        return self.windows(band, std::move(frames), pooling.values());
      });

  py::class_<FrameSettings>(module, "FrameSettings")
      .def(py::init([](const py::array& array, size_t hop, size_t n_fft, float preemphasis, bool squared, Range bins) {
        const Rows window(array);
        require(window.count == 1 && window.n >= 1 && window.n <= n_fft && hop >= 1, "frame or hop is out of range");
        require_bins(bins, n_fft);
        return FrameSettings{window.values(), hop, n_fft, preemphasis, squared, bins};
      }));
}

/// Whether each edge lies at least `step` past the one before, and all within n.
bool are_edges(const std::vector<size_t>& edges, size_t step, size_t n) {
  const auto too_close = [&](size_t a, size_t b) { return b < step || b - step < a; };
  return edges.size() >= 2 && edges.back() <= n &&
         std::adjacent_find(edges.begin(), edges.end(), too_close) == edges.end();
}

using Doubles = py::array_t<double, py::array::c_style | py::array::forcecast>;
using Marks = py::array_t<uint64_t, py::array::c_style>;

void bind_evidence(py::class_<Kernels>& kernels) {
  kernels
      .def("find_faults",
           [](const Kernels& self, const py::array& array, const std::vector<size_t>& edges, size_t flat_run,
              size_t brief_run, Marks recent) {
             const Rows x(array);
             require(are_edges(edges, 2, x.n) && flat_run >= 1 && brief_run >= 2, "expected rising edges and runs");
             require(recent.ndim() == 2 && size_t(recent.shape(0)) == x.count, "expected recent marks for each row");
             const size_t count = recent.shape(1);
             uint64_t* const marks = recent.mutable_data();
             py::array_t<uint8_t> faults({x.count, edges.size() - 1});
             uint8_t* out = faults.mutable_data();
             {
               py::gil_scoped_release release;
               for (size_t r = 0; r < x.count; ++r)
                 for (size_t i = 0; i + 1 < edges.size(); ++i)
                   *out++ = self.find_faults(x.data + r * x.n + edges[i], edges[i + 1] - edges[i], flat_run, brief_run,
                                             marks + r * count, count);
             }
             return faults;
           })
      .def("steady_noise", [](const Kernels& self, const py::array& array, const std::vector<size_t>& edges,
                              size_t floor_from, const Doubles& usual_db) {
        const Rows power(array);
        require(power.count >= 1 && are_edges(edges, 1, power.n) && floor_from < edges.size() - 1,
                "expected frames, and rising edges that include the floor's");
        require(size_t(usual_db.size()) >= edges.size() - 1, "expected a usual level for each band");
        return fill(py::array_t<float>(edges.size() - 1 + kSteadyNoiseCues), [&](float* out) {
          self.steady_noise(power.data, power.count, power.n, edges, floor_from, usual_db.data(), out);
        });
      });
}

using Indices = py::array_t<int64_t, py::array::c_style>;

Patterns patterns_of(const py::array& rms_array, const py::array& spectrum_array, std::pair<float, float> scales) {
  const Rows rms(rms_array), spectrum(spectrum_array);
  require(rms.n == Patterns::kValues && spectrum.n == rms.n && spectrum.count == rms.count, "the patterns do not fit");
  return {rms.data, spectrum.data, rms.count, scales.first, scales.second};
}

Members members_of(const Indices& array, const Patterns& patterns) {
  const auto is_frame = [&](int64_t frame) { return static_cast<uint64_t>(frame) < patterns.count; };
  require(array.ndim() == 2 && array.shape(1) >= 1 && std::all_of(array.data(), array.data() + array.size(), is_frame),
          "expected rows of the frames' indices");
  return {array.data(), static_cast<size_t>(array.shape(0)), static_cast<size_t>(array.shape(1))};
}

void bind_ultrasonic(py::module_& module, py::class_<Kernels>& kernels) {
  module.attr("HISS_GROUP") = kHissGroup;
  py::class_<HissPlan, std::shared_ptr<HissPlan>>(module, "HissPlan")
      .def("measure",
           [](const HissPlan& plan, const py::array& array, const py::array& rms, const py::array& spectrum,
              std::pair<float, float> scales, const Indices& indices) {
             const Rows x(array);
             const Patterns patterns = patterns_of(rms, spectrum, scales);
             const Members members = members_of(indices, patterns);
             require(x.count == patterns.count && x.n >= plan.tapered, "the frames do not fit");
             return fill(x.result({plan.outputs}),
                         [&](float* out) { plan.measure(x.data, x.n, patterns, members, out); });
           })
      .def("summarise", [](const HissPlan& plan, const py::array& array) {
        const Rows measures(array);
        require(measures.count >= 1 && measures.n == plan.outputs, "expected frames' measures");
        return fill(py::array_t<float>(plan.bands + 1 + kHissCues),
                    [&](float* out) { plan.summarise(measures.data, measures.count, out); });
      });

  kernels
      .def("arrange",
           [](const Kernels& self, const py::array& rms, const py::array& spectrum, std::pair<float, float> scales,
              const Indices& indices) {
             const Patterns patterns = patterns_of(rms, spectrum, scales);
             const Members members = members_of(indices, patterns);
             const size_t each = members.rows * Patterns::kValues * members.width;
             return fill(py::array_t<float>({size_t{2}, members.rows, Patterns::kValues, members.width}),
                         [&](float* out) { self.arrange(patterns, members, out, out + each); });
           })
      .def("hiss", [](const Kernels& self, const py::array& array, Range band, std::vector<size_t> edges,
                      std::vector<size_t> slow_rates, float coherent) {
        const Rows taper(array);
        require(taper.count == 1 && taper.n <= kLongestTransform, "the taper is out of range");
        require_bins(band, taper.n);
        require(band.second - band.first >= 2 * kHissGroup, "the band is too narrow");
        require(are_edges(edges, 1, (taper.n / 2 + 1) / kHissGroup), "expected rising edges");
        const size_t span = edges.back() - edges.front();
        require(span >= 20 && edges.front() >= span / 5, "the edges span too little or too much");
        for (size_t rate : slow_rates) require(rate <= 2 * taper.n, "a slow rate is out of range");
        return self.hiss({taper.values(), band, std::move(edges), std::move(slow_rates), coherent});
      });
}

void bind_kernels(py::module_& module) {
  py::class_<Kernels> kernels(module, "Kernels");
  bind_evidence(kernels);
  bind_ultrasonic(module, kernels);
  kernels.def("from_int16", [](const Kernels& self, const py::array& x) { return convert(self.from_int16, x); })
      .def("from_float64", [](const Kernels& self, const py::array& x) { return convert(self.from_float64, x); })
      .def("sliding_rms",
           [](const Kernels& self, const py::array& array, size_t window, size_t hop) {
             const Rows x(array);
             require(window >= 1 && hop >= 1, "window and hop must be positive");
             return fill(x.result({x.n < window ? 0 : 1 + (x.n - window) / hop}),
                         [&](float* out) { self.sliding_rms(x.data, x.count, x.n, window, hop, out); });
           })
      .def("detrend",
           [](const Kernels& self, const py::array& array) {
             const Rows x(array);
             return fill(x.result({x.n}), [&](float* out) {
               for (size_t r = 0; r < x.count; ++r) self.detrend(x.data + r * x.n, x.n, out + r * x.n);
             });
           })
      .def("inspect",
           [](const Kernels& self, const py::array& array, const py::array_t<int64_t, py::array::c_style>& edge_array,
              size_t flat_run) {
             const Rows x(array);
             require(edge_array.size() >= 1 && flat_run >= 1, "expected an edge and a positive flat_run");
             const std::vector<size_t> edges(edge_array.data(), edge_array.data() + edge_array.size());
             if (!std::is_sorted(edges.begin(), edges.end()) || edges.back() > x.n) throw py::index_error("bad edges");
             return fill(x.result({edges.size() - 1, kInspectedValues}), [&](float* out) {
               for (size_t r = 0; r < x.count; ++r)
                 for (size_t i = 0; i + 1 < edges.size(); ++i, out += kInspectedValues)
                   self.inspect(x.data + r * x.n + edges[i], edges[i + 1] - edges[i], flat_run, out);
             });
           })
      .def("transform",
           [](const Kernels& self, size_t size) {
             require(size >= 1 && size <= kLongestTransform, "size is out of range");
             py::gil_scoped_release release;
             return self.transform(size);
           })
      .def("spectrogram",
           [](const Kernels& self, const FrameSettings& settings, const py::array& array) {
             const Rows scales(array);
             require(scales.n == settings.bins.second - settings.bins.first && scales.count == 1,
                     "expected a scale a bin");
             return self.spectrogram(settings, scales.values());
           })
      .def("cepstrum",
           [](const Kernels& self, const FrameSettings& settings, const py::array& bank_array,
              const py::array& mixing_array, float floor, float energy_scale) {
             const Rows bank(bank_array), mixing(mixing_array);
             require(bank.n == settings.bins.second - settings.bins.first && bank.count >= 1 && mixing.n == bank.count,
                     "the matrices do not fit");
             return self.cepstrum(settings, bank.values(), mixing.values(), floor, energy_scale);
           })
      .def("log_bands",
           [](const Kernels& self, const FrameSettings& settings, const py::array& array, float floor, float scale) {
             const Rows bank(array);
             require(bank.n == settings.bins.second - settings.bins.first && bank.count >= 1,
                     "expected a weight a bin");
             return self.log_bands(settings, bank.values(), floor, scale);
           })
      .def("product",
           [](const Kernels& self, const py::array& array) {
             const Rows matrix(array);
             require(matrix.n >= 1, "the matrix has no columns");
             return self.product(matrix.values(), matrix.n);
           })
      .def("resampler", [](const Kernels& self, const py::array& array, uint64_t step, uint64_t denominator) {
        const Rows table(array);
        require(table.count >= 2 && table.n >= 1 && step >= 1 && denominator >= 1 && denominator < uint64_t{1} << 52,
                "the table or the ratio is out of range");
        return self.resampler(table.data, table.count - 1, table.n, step, denominator);
      });
}

/// Levels, (..., bands), to the fields of Excess, (..., 3). `table` holds the three arrays of Usual.
py::array_t<double> excess_of(const Doubles& levels, const Doubles& table, size_t floor_from, size_t octave,
                              double floor, double floor_scale, double ignored_rise, double ignored_fall) {
  require(table.ndim() == 2 && table.shape(0) == 3 && levels.ndim() >= 1, "expected levels and a table of three rows");
  const size_t bands = table.shape(1);
  require(size_t(levels.shape(levels.ndim() - 1)) == bands && octave >= 1 && octave <= bands, "the bands do not fit");
  const Usual usual = {table.data(0), table.data(1), table.data(2), bands,        floor_from,
                       octave,        floor,         floor_scale,   ignored_rise, ignored_fall};
  std::vector<py::ssize_t> shape(levels.shape(), levels.shape() + levels.ndim());
  shape.back() = sizeof(Excess) / sizeof(double);
  py::array_t<double> result(shape);
  double* out = result.mutable_data();
  for (const double* row = levels.data(); row < levels.data() + levels.size(); row += bands) {
    const Excess found = excess(row, usual);
    for (double value : {found.db, found.rise, found.fall}) *out++ = value;
  }
  return result;
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  module.doc() = "The SIMD kernels. Use them through leakwise.dsp.";
  bind_plans(module);
  bind_transform(module);
  bind_kernels(module);
  module.def("excess", excess_of);
  module.def("usable_kernels", [] {
    py::dict sets;
    for (const InstructionSet& set : usable_instruction_sets())
      sets[set.name] = py::cast(set.kernels, py::return_value_policy::reference);
    return sets;
  });
}
