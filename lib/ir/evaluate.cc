#include "ir/evaluate.h"

#include <algorithm>

#include "ir/idioms.h"

namespace markeb::ir {
namespace {

// Where each index of a box lies in a dense value, counted in elements.
struct Walk {
  int64_t offset = 0;
  Dims strides;
};

// An axis of size 1 has stride 0, so that it broadcasts.
Walk DenseWalk(const Dims& shape) {
  Walk walk{0, Dims(shape.size())};
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) walk.strides[axis] = shape[axis] > 1 ? stride : 0;
  return walk;
}

Walk SliceWalk(const Dims& shape, const Slice& slice) {
  Walk walk = DenseWalk(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    walk.offset += slice.begin[axis] * walk.strides[axis];
    walk.strides[axis] *= std::min(slice.step[axis], shape[axis]);
  }
  return walk;
}

// Calls visit(position in a, position in b) for each index of `box`, last axis fastest.
template <typename Visit>
void ForEachIndex(const Dims& box, const Walk& a, const Walk& b, Visit visit) {
  Dims index(box.size());
  int64_t in_a = a.offset;
  int64_t in_b = b.offset;
  for (int64_t left = Product(box); left > 0; --left) {
    visit(in_a, in_b);
    for (size_t axis = box.size(); axis-- > 0;) {
      in_a += a.strides[axis];
      in_b += b.strides[axis];
      if (++index[axis] < box[axis]) break;
      index[axis] = 0;
      in_a -= a.strides[axis] * box[axis];
      in_b -= b.strides[axis] * box[axis];
    }
  }
}

// Folds the elements of one window or reduction.
class Accumulator {
 public:
  void Add(Function function, int64_t value, int64_t position) {
    if (function == Function::kMaxPool || function == Function::kMinPool || function == Function::kArgMaxPool) {
      if (count_ == 0 || (function == Function::kMinPool ? value < value_ : value > value_)) {
        value_ = value;
        position_ = position;
      }
    } else {
      value_ += value;
    }
    ++count_;
  }

  int64_t count() const { return count_; }

  int64_t Result(Function function) const {
    if (function == Function::kArgMaxPool) return position_;
    if (function != Function::kAveragePool) return value_;
    return (value_ + (value_ < 0 ? -(count_ / 2) : count_ / 2)) / count_;
  }

 private:
  int64_t value_ = 0;
  int64_t count_ = 0;
  int64_t position_ = 0;
};

constexpr int64_t kPadding = -1;
constexpr int64_t kInsertedZero = -2;

// The stored position that a tap of an output reads.
int64_t TapPosition(const WindowAxis& axis, Upscale upscale, int64_t size, int64_t output, int64_t tap) {
  const int64_t factor = upscale == Upscale::kNone ? 1 : 2;
  const int64_t position = output * axis.stride + tap * axis.dilation - axis.pad_before;
  if (position < 0 || position >= size * factor) return kPadding;
  return upscale == Upscale::kZeros && position % 2 == 1 ? kInsertedZero : position / factor;
}

int64_t TransposedTapPosition(const WindowAxis& axis, Upscale, int64_t size, int64_t output, int64_t tap) {
  const int64_t position = output + axis.pad_before - tap * axis.dilation;
  const bool hits = position >= 0 && position % axis.stride == 0 && position / axis.stride < size;
  return hits ? position / axis.stride : kPadding;
}

// The two inputs around one output of a resize, and the weight of the second.
struct Sample {
  int64_t first;
  int64_t second;
  int64_t weight;
};

Sample SampleOf(const ResizeAxis& axis, int64_t size, int64_t output) {
  const int64_t position = output * axis.denominator + axis.offset;
  const int64_t i = FloorDiv(position, axis.numerator);
  return {std::clamp<int64_t>(i, 0, size - 1), std::clamp<int64_t>(i + 1, 0, size - 1), position - i * axis.numerator};
}

class Evaluator {
 public:
  Evaluator(const Graph& graph, const Node& node, const std::vector<const Bytes*>& operands)
      : graph_(graph), node_(node), operands_(operands), out_(graph.type(node.results[0])), result_(out_.SizeBytes()) {}

  Bytes Finish() { return std::move(result_); }

  void operator()(const Input&) {}
  void operator()(const Assign&) {}
  void operator()(const Opaque&) {}
  void operator()(const Constant& op) { result_ = *op.data; }
  void operator()(const Reshape&) { result_ = *operands_[0]; }
  void operator()(const Bitcast&) { result_ = *operands_[0]; }

  void operator()(const Conv& op) {
    Convolve(op.window, TapPosition, op.depthwise ? in().shape.back() : op.groups, op.input_zero_point, *op.filter,
             op.stage);
  }

  void operator()(const TransposeConv& op) {
    Convolve(op.window, TransposedTapPosition, 1, op.input_zero_point, *op.filter, op.stage);
  }

  void operator()(const Pool& op) {
    if (op.function == Function::kDepthSum) return (*this)(Reduce{Function::kSumPool, op.input_zero_point, op.stage});
    const Window& window = op.window;
    ForEachPixel([&](int64_t n, int64_t y, int64_t x) {
      for (int64_t c = 0; c < image_[3]; ++c) {
        Accumulator accumulator;
        for (int64_t j = 0; j < window.y.taps; ++j) {
          const int64_t row = TapPosition(window.y, window.upscale, image_[1], y, j);
          for (int64_t k = 0; row != kPadding && k < window.x.taps; ++k) {
            const int64_t column = TapPosition(window.x, window.upscale, image_[2], x, k);
            if (column == kPadding) continue;
            const bool real = row >= 0 && column >= 0;
            accumulator.Add(op.function, real ? Read(0, PixelOffset(n, row, column) + c) - op.input_zero_point : 0, k);
          }
        }
        Emit(op.stage, accumulator.Result(op.function));
      }
    });
  }

  void operator()(const Reduce& op) {
    std::vector<Accumulator> accumulators(out_.Elements());
    ForEachIndex(in().shape, DenseWalk(in().shape), DenseWalk(out_.shape), [&](int64_t from, int64_t to) {
      accumulators[to].Add(op.function, Read(0, from) - op.input_zero_point, accumulators[to].count());
    });
    for (const Accumulator& accumulator : accumulators) Emit(op.stage, accumulator.Result(op.function));
  }

  void operator()(const Convert& op) {
    for (int64_t i = 0, count = out_.Elements(); i < count; ++i) {
      Emit(op.stage, static_cast<int64_t>(static_cast<uint64_t>(Read(0, i)) - op.input_zero_point));
    }
  }

  void operator()(const Elementwise& op) {
    const size_t last = operands_.size() - 1;
    ForEachIndex(out_.shape, DenseWalk(in().shape), DenseWalk(in(last).shape), [&](int64_t lhs, int64_t rhs) {
      Emit(op.stage, Combine(op, Read(0, lhs), Read(last, rhs), in().element));
    });
  }

  void operator()(const MatMul& op) {
    const int64_t depth = in().shape[2];
    Walk lhs = DenseWalk(in(0).shape);
    Walk rhs = DenseWalk(in(1).shape);
    lhs.strides = {lhs.strides[0], lhs.strides[1], 0};
    rhs.strides = {rhs.strides[0], 0, rhs.strides[1]};
    ForEachIndex(out_.shape, lhs, rhs, [&](int64_t a, int64_t b) {
      int64_t sum = 0;
      for (int64_t i = 0; i < depth; ++i) {
        const int64_t stored = Read(1, b + i);
        const int64_t factor = !op.sign_magnitude ? stored - op.rhs_zero_point
                               : stored % 2 == 0  ? stored / 2
                                                  : -(stored / 2);
        sum += (Read(0, a + i) - op.lhs_zero_point) * factor;
      }
      Emit(op.stage, sum);
    });
  }

  void operator()(const Resize& op) {
    ForEachPixel([&](int64_t n, int64_t y, int64_t x) {
      Sample row = SampleOf(op.y, image_[1], y);
      Sample column = SampleOf(op.x, image_[2], x);
      int64_t y_total = op.y.numerator;
      int64_t x_total = op.x.numerator;
      if (op.function == Function::kResizeNearest) {
        row.weight = 2 * row.weight >= y_total;
        column.weight = 2 * column.weight >= x_total;
        y_total = x_total = 1;
      }
      for (int64_t c = 0; c < image_[3]; ++c) {
        const auto along = [&](int64_t r) {
          return Read(0, PixelOffset(n, r, column.first) + c) * (x_total - column.weight) +
                 Read(0, PixelOffset(n, r, column.second) + c) * column.weight;
        };
        Emit(op.stage, along(row.first) * (y_total - row.weight) + along(row.second) * row.weight);
      }
    });
  }

  void operator()(const Softmax& op) {
    Dims row(out_.shape.back());
    while (next_ < out_.Elements()) {
      for (size_t i = 0; i < row.size(); ++i) row[i] = Read(0, next_ + static_cast<int64_t>(i));
      ApplySoftmax(op, row, in().element, out_.element);
      for (int64_t value : row) Write(next_++, value);
    }
  }

  void operator()(const Slice& op) { Take(SliceWalk(in().shape, op)); }
  void operator()(const Broadcast&) { Take(DenseWalk(in().shape)); }

  void operator()(const Transpose& op) {
    const Walk dense = DenseWalk(in().shape);
    Walk walk;
    for (int64_t axis : op.permutation) walk.strides.push_back(dense.strides[axis]);
    Take(walk);
  }

  void operator()(const Reverse& op) {
    Walk walk = DenseWalk(in().shape);
    walk.offset = (in().shape[op.axis] - 1) * walk.strides[op.axis];
    walk.strides[op.axis] *= -1;
    Take(walk);
  }

  void operator()(const Concat& op) {
    for (size_t i = 0; i < op.places.size(); ++i) Place(i, op.places[i]);
  }

  void operator()(const Pad& op) {
    for (int64_t i = 0, count = out_.Elements(); i < count; ++i) Write(i, op.fill);
    Place(0, {op.before, Dims(op.before.size(), 1)});
  }

  void operator()(const Gather&) {
    ForEachIndexedElement([&](int64_t in_table, int64_t in_rows) { Write(in_rows, Read(0, in_table)); });
  }

  void operator()(const Scatter&) {
    result_ = *operands_[0];
    ForEachIndexedElement([&](int64_t in_table, int64_t in_rows) { Write(in_table, Read(2, in_rows)); });
  }

 private:
  const Type& in(size_t i = 0) const { return graph_.type(node_.operands[i]); }

  int64_t Read(size_t operand, int64_t position) const {
    const DataType element = in(operand).element;
    return LoadElement(element, operands_[operand]->data() + position * SizeOf(element));
  }

  void Write(int64_t position, int64_t value) {
    StoreElement(out_.element, result_.data() + position * SizeOf(out_.element), value);
  }

  void Emit(const OutputStage& stage, int64_t accumulator) {
    Write(next_++, ApplyStage(stage, accumulator, out_.element));
  }

  void Take(const Walk& walk) {
    ForEachIndex(out_.shape, walk, DenseWalk(out_.shape), [&](int64_t from, int64_t to) { Write(to, Read(0, from)); });
  }

  void Place(size_t operand, const Slice& place) {
    ForEachIndex(in(operand).shape, DenseWalk(in(operand).shape), SliceWalk(out_.shape, place),
                 [&](int64_t from, int64_t to) { Write(to, Read(operand, from)); });
  }

  int64_t PixelOffset(int64_t n, int64_t y, int64_t x) const {
    return ((n * image_[1] + y) * image_[2] + x) * image_[3];
  }

  template <typename Visit>
  void ForEachPixel(Visit visit) const {
    const Dims shape = WithRank(out_.shape, 4);
    for (int64_t n = 0; n < shape[0]; ++n) {
      for (int64_t y = 0; y < shape[1]; ++y) {
        for (int64_t x = 0; x < shape[2]; ++x) visit(n, y, x);
      }
    }
  }

  // An index out of range moves nothing.
  template <typename Visit>
  void ForEachIndexedElement(Visit visit) const {
    const Dims& table = in().shape;
    for (int64_t i = 0, count = in(1).Elements(); i < count; ++i) {
      const int64_t row = Read(1, i);
      if (row < 0 || row >= table[1]) continue;
      const int64_t start = (i / in(1).shape[1] * table[1] + row) * table[2];
      for (int64_t c = 0; c < table[2]; ++c) visit(start + c, i * table[2] + c);
    }
  }

  void Convolve(const Window& window, decltype(TapPosition)* position_of, int64_t groups, int32_t zero_point,
                const Filter& filter, const OutputStage& stage) {
    std::vector<int64_t> input(in().Elements());
    for (size_t i = 0; i < input.size(); ++i) input[i] = Read(0, i) - zero_point;
    const int64_t depth = filter.input_depth;
    const int64_t group_outputs = filter.output_depth / groups;
    std::vector<int64_t> sums;
    ForEachPixel([&](int64_t n, int64_t y, int64_t x) {
      sums = filter.biases;
      for (int64_t j = 0; j < filter.height; ++j) {
        const int64_t row = position_of(window.y, window.upscale, image_[1], y, j);
        for (int64_t k = 0; row >= 0 && k < filter.width; ++k) {
          const int64_t column = position_of(window.x, window.upscale, image_[2], x, k);
          for (int64_t o = 0; column >= 0 && o < filter.output_depth; ++o) {
            const int64_t* values = &input[PixelOffset(n, row, column) + o / group_outputs * depth];
            const int16_t* weights = &filter.values[((o * filter.height + j) * filter.width + k) * depth];
            for (int64_t i = 0; i < depth; ++i) sums[o] += values[i] * weights[i];
          }
        }
      }
      for (size_t o = 0; o < sums.size(); ++o) {
        Write(next_++, FinishStage(stage, Rescale(sums[o], filter.scales[o], stage.rounding), out_.element));
      }
    });
  }

  const Graph& graph_;
  const Node& node_;
  const std::vector<const Bytes*>& operands_;
  const Type& out_;
  const Dims image_ = operands_.empty() ? Dims{} : WithRank(in().shape, 4);  // A list of pixels is one row.
  Bytes result_;
  int64_t next_ = 0;
};

}  // namespace

Bytes Evaluate(const Graph& graph, const Node& node, const std::vector<const Bytes*>& operands) {
  Evaluator evaluator(graph, node, operands);
  std::visit(evaluator, node.op);
  return evaluator.Finish();
}

}  // namespace markeb::ir
