// The Python tests compare the kernels with the real run-times. These hold the arithmetic to the real functions, and
// give the sanitizers operators that no converter would write.
#include "formats/tflite/reference/kernels.h"

#include <cmath>
#include <random>
#include <set>

#include "catch.h"
#include "formats/tflite/file/evaluators.h"
#include "formats/tflite/file/parser.h"
#include "formats/tflite/file/shapes.h"
#include "formats/tflite/reference/fixed_point.h"

namespace markeb::reference {
namespace {

using tflite::Builtin;

TEST_CASE("a factor rounds twice, and a wide one once") {
  const Factor eighth = Factor::Of(0.125);
  CHECK(eighth.Scale(3) == 1);  // 1.5 becomes 2, and then 0.5 becomes 1.
  CHECK(eighth.ScaleWide(3) == 0);
  CHECK(eighth.Scale(-4) == -1);
  CHECK(eighth.ScaleWide(-4) == 0);
  CHECK(Factor::Of(1e-12).Scale(INT32_MAX) == 0);
}

TEST_CASE("the fixed-point functions are close to the real ones") {
  double worst = 0;
  double worst_curve = 0;
  for (int32_t step = -1000; step <= 1000; ++step) {
    const double x = step / 128.0;
    const int32_t q4 = step * (1 << 20);
    worst = std::max({worst, std::abs(FixedTanh(q4) / 0x1p31 - std::tanh(x)),
                      std::abs(FixedLogistic(q4) / 0x1p31 - 1 / (1 + std::exp(-x))),
                      std::abs(ExpOfNegative(-std::abs(q4), 4) / 0x1p31 - std::exp(-std::abs(x)))});
    worst_curve = std::max({worst_curve, std::abs(CurveTanh(step * 96) / 32768.0 - std::tanh(x)),
                            std::abs(CurveLogistic(step * 96) / 32768.0 - 1 / (1 + std::exp(-x)))});
    const int32_t n = step + 1002;
    worst = std::max({worst, std::abs(InverseSquareRoot(n).Scale(1 << 28) / 0x1p28 - 1 / std::sqrt(n)),
                      std::abs(Reciprocal(n, 31).Scale(1 << 28) / 0x1p28 - 1.0 / n)});
  }
  CHECK(worst < 1e-6);
  CHECK(worst_curve < 1e-4);
}

// Operators with arbitrary types, shapes, scales, options and values.
class OperatorMaker {
 public:
  // Returns false if the reader would refuse the operator.
  bool Make(Builtin code) {
    subgraph = {};
    data_.clear();
    op = {.code = code, .options = RandomOptions()};
    type_ = RandomType();
    rank_ = Pick<int>({0, 1, 2, 2, 3, 4, 4, 4});
    for (int count = Pick<int>({1, 2, 2, 3, 3, 4, 5}); count > 0; --count) op.inputs.push_back(AddTensor());
    for (int count = Pick<int>({1, 1, 1, 2}); count > 0; --count) op.outputs.push_back(AddTensor());
    const StatusOr<tflite::InferredShapes> inferred = InferShapes(subgraph, op);
    if (!inferred.ok()) return false;
    for (size_t slot = 0; slot < inferred->shapes.size(); ++slot) {
      const Shape& shape = inferred->shapes[slot];
      if (std::any_of(shape.begin(), shape.end(), [](int64_t size) { return size < 1 || size > 20; })) return false;
      subgraph.tensors[op.outputs[slot]].shape = shape;
    }
    return true;
  }

  std::vector<ByteSpan> Inputs() const { return {data_.begin(), data_.begin() + std::ssize(op.inputs)}; }

  tflite::Subgraph subgraph;
  tflite::Operator op;

 private:
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }

  TensorType RandomType() {
    using enum TensorType;
    return Pick({kInt8, kInt8, kUint8, kInt16, kInt32, kInt64, kFloat32, kBool, kInt4, kFloat16});
  }

  tflite::Options RandomOptions() {
    tflite::Options o;
    o.activation = static_cast<tflite::Activation>(Pick({0, 0, 0, 1, 2, 3, 4}));
    o.padding = static_cast<tflite::Padding>(Pick({0, 1}));
    for (int32_t* size : {&o.stride_h, &o.stride_w, &o.filter_h, &o.filter_w}) *size = Pick({1, 1, 2, INT32_MAX});
    for (int32_t* number : {&o.axis, &o.batch_dims, &o.count, &o.block_size, &o.begin_mask, &o.end_mask,
                            &o.ellipsis_mask, &o.new_axis_mask, &o.shrink_axis_mask}) {
      *number = Pick({0, 0, 1, 1, 2, -1, INT32_MIN});
    }
    for (bool* flag : {&o.keep_dims, &o.adj_x, &o.adj_y, &o.align_corners, &o.half_pixel_centers, &o.symmetric,
                       &o.exclusive, &o.reverse, &o.end_is_offset}) {
      *flag = Pick({false, true});
    }
    o.alpha = o.beta = Pick({1.0f, 1.0f, -0.5f, 1e30f, NAN});
    return o;
  }

  int AddTensor() {
    // A short list of small integers can serve as axes, sizes or indices.
    const bool is_list = random_() % 3 == 0;
    tflite::Tensor& tensor = subgraph.tensors.emplace_back();
    tensor.type = is_list ? TensorType::kInt32 : random_() % 8 == 0 ? RandomType() : type_;
    if (is_list) tensor.shape = {Pick({1, 1, 2, 4, std::max(rank_, 1), std::max(2 * rank_, 1)})};
    for (int axis = 0; !is_list && axis < rank_; ++axis) tensor.shape.push_back(Pick({1, 2, 2, 2, 2, 4}));
    tensor.quantization.scales = {Pick({0.02f, 0.02f, 0.5f, 1.0f / 4096, 1e-38f, 3e38f, 1e6f, 0.0f})};
    tensor.quantization.zero_points = {Pick<int64_t>({0, 0, 0, 0, 100, -128, 32767, INT64_MIN})};
    Bytes& bytes = data_.emplace_back(tensor.ByteSize());
    for (uint8_t& byte : bytes) byte = Pick<uint8_t>({0, 0x80, 0x7f, 0xff, static_cast<uint8_t>(random_())});
    for (size_t at = 0; is_list && at < bytes.size(); at += 4) Store(&bytes[at], Pick({0, 0, 1, 1, 1, 1, 2, 2, 2, -1}));
    tensor.data = bytes;
    tensor.is_constant = true;
    return static_cast<int>(subgraph.tensors.size()) - 1;
  }

  std::mt19937 random_;
  std::vector<Bytes> data_;
  TensorType type_ = TensorType::kInt8;
  int rank_ = 0;
};

TEST_CASE("any operator is either refused or fills its outputs") {
  OperatorMaker maker;
  std::set<Builtin> computed;
  int wrong_sizes = 0;
  for (int code = 0; code <= static_cast<int>(Builtin::kRightShift); ++code) {
    for (int attempt = 0; attempt < 1000; ++attempt) {
      if (!maker.Make(static_cast<Builtin>(code))) continue;
      const StatusOr<KernelResult> result = RunKernel(maker.subgraph, maker.op, maker.Inputs());
      if (!result.ok()) continue;
      computed.insert(maker.op.code);
      for (size_t slot = 0; slot < maker.op.outputs.size(); ++slot) {
        wrong_sizes += std::ssize(result->outputs[slot]) != maker.subgraph.tensors[maker.op.outputs[slot]].ByteSize();
      }
    }
  }
  CHECK(wrong_sizes == 0);
  CHECK(computed.size() >= 80);
}

// Which NaN comes of two is up to the host.
bool AreSame(const tflite::Tensor& tensor, std::vector<Bytes> a, std::vector<Bytes> b) {
  for (Bytes* bytes : {a.data(), b.data()}) {
    for (size_t at = 0; tensor.type == TensorType::kFloat32 && at < bytes->size(); at += sizeof(float)) {
      if (std::isnan(Load<float>(&(*bytes)[at]))) Store(&(*bytes)[at], NAN);
    }
  }
  return a == b;
}

TEST_CASE("the compiler and the reference fold the same operators to the same bytes") {
  OperatorMaker maker;
  std::set<Builtin> folded;
  std::set<std::string> differing;
  for (int code = 0; code <= static_cast<int>(Builtin::kRightShift); ++code) {
    for (int attempt = 0; attempt < 2000; ++attempt) {
      if (!maker.Make(static_cast<Builtin>(code)) ||
          InferShapes(maker.subgraph, maker.op)->kind != tflite::InferredShapes::Kind::kInferred) {
        continue;
      }
      const StatusOr<std::vector<Bytes>> ours = FoldConstants({maker.subgraph, maker.op});
      const StatusOr<std::vector<Bytes>> theirs = tflite::EvaluateForCompiler({maker.subgraph, maker.op});
      if (ours.ok()) folded.insert(maker.op.code);
      if (ours.ok() != theirs.ok() ||
          (ours.ok() && !AreSame(maker.subgraph.tensors[maker.op.outputs[0]], *ours, *theirs)))
        differing.insert(maker.op.Name());
    }
  }
  CAPTURE(differing);
  CHECK(differing.empty());
  CHECK(folded.size() >= 35);
}

TEST_CASE("an operator with an empty input is either refused or fills the shapes that it gives") {
  OperatorMaker maker;
  std::set<Builtin> computed;
  int wrong_sizes = 0;
  for (int code = 0; code <= static_cast<int>(Builtin::kRightShift); ++code) {
    for (int attempt = 0; attempt < 1000; ++attempt) {
      maker.Make(static_cast<Builtin>(code));
      std::vector<ByteSpan> inputs = maker.Inputs();
      const size_t emptied = attempt % inputs.size();
      Shape& shape = maker.subgraph.tensors[maker.op.inputs[emptied]].shape;
      if (shape.empty()) continue;
      shape[attempt / 7 % shape.size()] = 0;
      inputs[emptied] = {};
      const StatusOr<std::vector<Shape>> shapes = ResultShapes(maker.subgraph, maker.op, inputs);
      const auto is_sound = [](const Shape& result) { return CheckShape(tflite::Tensor(), result).ok(); };
      if (!shapes.ok() || shapes->empty() || !std::ranges::all_of(*shapes, is_sound)) continue;
      for (size_t slot = 0; slot < shapes->size(); ++slot)
        maker.subgraph.tensors[maker.op.outputs[slot]].shape = (*shapes)[slot];
      const StatusOr<KernelResult> result = RunKernel(maker.subgraph, maker.op, inputs);
      if (!result.ok()) continue;
      computed.insert(maker.op.code);
      wrong_sizes += std::ssize(result->outputs[0]) != maker.subgraph.tensors[maker.op.outputs[0]].ByteSize();
    }
  }
  CHECK(wrong_sizes == 0);
  CHECK(computed.size() >= 80);
}

}  // namespace
}  // namespace markeb::reference
