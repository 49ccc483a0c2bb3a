#include "formats/tflite/import/part_builder.h"

#include <algorithm>
#include <cmath>

namespace markeb::tflite {

namespace {

constexpr char kQuantizationMark[] = "markeb/quantization";

Status FindQuantizationFault(const Tensor& tensor) {
  const Quantization& quantization = tensor.quantization;
  if (quantization.scales.empty() || quantization.has_details) {
    return Unsupported("tensor '%s' has no scale and zero point; convert the model with full integer quantisation",
                       tensor.name);
  }
  if (quantization.scales.size() > 1) {
    return Unsupported("tensor '%s' has %d scales, and only weights may have more than one; quantise it per tensor",
                       tensor.name, quantization.scales.size());
  }
  if (!std::isfinite(quantization.scale()) || quantization.scale() <= 0) {
    return Unsupported("tensor '%s' has the scale %g, which must be positive and finite; calibrate it on varied data",
                       tensor.name, quantization.scale());
  }
  const DataType type = ElementOf(tensor);
  if (quantization.zero_point() < MinOf(type) || quantization.zero_point() > MaxOf(type)) {
    return Unsupported("tensor '%s' has the zero point %d, outside the range of %s; quantise the model again",
                       tensor.name, quantization.zero_point(), NameOf(tensor.type));
  }
  return OkStatus();
}

}  // namespace

Status AboutQuantization(Status refusal) {
  refusal.SetPayload(kQuantizationMark, {});
  return refusal;
}

bool IsAboutQuantization(const Status& refusal) { return refusal.GetPayload(kQuantizationMark).has_value(); }

Status CheckQuantized(const Tensor& tensor) { return AboutQuantization(FindQuantizationFault(tensor)); }

Status CheckSymmetricInt16(const Tensor& tensor) {
  if (tensor.type != TensorType::kInt16 || tensor.quantization.zero_point() == 0) return OkStatus();
  return Unsupported("int16 tensor '%s' has the zero point %d, which must be 0; quantise it symmetrically", tensor.name,
                     tensor.quantization.zero_point());
}

DataType ElementOf(const Tensor& tensor) { return IntegerTypeOf(tensor.type).value_or(DataType::kInt8); }

Affine AffineOf(const Tensor& tensor) {
  return {ElementOf(tensor), tensor.quantization.scale(), static_cast<int32_t>(tensor.quantization.zero_point())};
}

std::optional<int64_t> UniformValue(const Tensor& tensor) {
  if (!tensor.is_constant || tensor.data.empty()) return std::nullopt;
  const DataType type = ElementOf(tensor);
  const ByteSpan rest = tensor.data.subspan(SizeOf(type));
  if (!std::equal(rest.begin(), rest.end(), tensor.data.begin())) return std::nullopt;
  return LoadElement(type, tensor.data.data());
}

size_t NormalAxis(int64_t axis, int rank) { return static_cast<size_t>(axis < 0 ? axis + rank : axis); }

StatusOr<Dims> PartBuilder::Parameter(size_t slot, const char* role) const {
  std::optional<Dims> values = has_input(slot) ? input(slot).Integers() : std::nullopt;
  if (!values) return Unsupported("its %s must be constant integers; export the model with fixed values", role);
  return *std::move(values);
}

ValueId PartBuilder::ReadTensor(int tensor) {
  ValueId& value = values_[tensor];
  if (value.valid()) return value;
  const Tensor& source = subgraph.tensors[tensor];
  const ir::Type type{ElementOf(source), source.shape};
  if (!source.is_constant) {
    const ir::Type in_memory{ElementOf(stored->tensors[tensor]), source.shape};
    value = Bind(source.is_variable ? AddVariable(in_memory) : AddInput(in_memory), tensor, source.name);
    if (in_memory != type) value = ir::AddCast(*this, value, type.element);
    return value;
  }
  std::shared_ptr<const Bytes>& data = shared.data[tensor];
  if (!data) data = std::make_shared<const Bytes>(source.data.begin(), source.data.end());
  value = Add(ir::Constant{data}, {}, type);
  SetName(value, source.name);
  return value;
}

Status PartBuilder::WriteTensor(ValueId x, int tensor) {
  const Tensor& target = subgraph.tensors[tensor];
  if (IntegerTypeOf(target.type) != element(x) || type(x).Elements() != target.ElementCount()) {
    return Unsupported("output '%s' is %s %s, but its inputs give %s %s; convert the model again", target.name,
                       NameOf(target.type), ShapeText(target.shape), NameOf(TensorTypeOf(element(x))),
                       ShapeText(shape(x)));
  }
  if (stored->tensors[tensor].type != target.type) x = ir::AddCast(*this, x, DataType::kInt64);
  // A constant may have other readers, so it never stands for the result itself.
  const bool constant = graph().Producer<ir::Constant>(x) != nullptr;
  x = constant ? Add(ir::Reshape{}, {x}, {element(x), target.shape}) : AddReshape(x, target.shape);
  AddOutput(Bind(x, tensor, target.name));
  return OkStatus();
}

Scale PartBuilder::ScaleFor(double real) {
  // From here on the reference kernels overflow on almost any value.
  constexpr double kLargest = 1 << 30;
  if (real >= 0 && real < kLargest) return ScaleOf(real);
  Refuse(Unsupported("its scales give a factor of %g, which must be from 0 to 2^30; calibrate the model again", real));
  return {};
}

OutputStage PartBuilder::StageFor(double real, const Affine& output, Activation activation) {
  constexpr float kOpen = std::numeric_limits<float>::infinity();
  OutputStage stage;
  if (activation == Activation::kRelu) {
    stage = ClampStage(output, 0, kOpen);
  } else if (activation == Activation::kRelu6) {
    stage = ClampStage(output, 0, 6);
  } else if (activation == Activation::kReluN1To1) {
    stage = ClampStage(output, -1, 1);
  } else if (activation != Activation::kNone) {
    Refuse(Unsupported("only RELU, RELU6 and RELU_N1_TO_1 can be fused; make its activation an operator of its own"));
  }
  stage.zero_point = output.zero_point;
  if (real != 1) {
    stage.scale = ScaleFor(real);
    stage.rounding = Rounding::kDouble;
  }
  return stage;
}

void PartBuilder::RequireHeadroom(double real, int64_t least, int64_t most) {
  if (least < INT32_MIN || most > INT32_MAX) {
    Refuse(Unsupported("values up to %d overflow the kernel's 32 bits; use fewer terms or 8-bit data",
                       std::max(most, -least)));
  }
  if (real < 1 || SurvivesLeftShift(ScaleFor(real), least, most)) return;
  Refuse(Unsupported(
      "its scales give a factor of %g, with which values up to %d overflow the kernel's 32 bits; calibrate the model "
      "again",
      real, std::max(most, -least)));
}

bool SurvivesLeftShift(Scale scale, int64_t least, int64_t most) {
  const int64_t limit = int64_t{1} << std::min(scale.shift, 31);
  return least >= -limit && most < limit;
}

OutputStage ClampStage(const Affine& output, float low, float high) {
  const auto stored = [&](float limit) { return double{std::round(limit / output.scale)} + output.zero_point; };
  OutputStage stage;
  if (stored(low) > static_cast<double>(MinOf(output.type))) stage.min = static_cast<int64_t>(stored(low));
  if (stored(high) < static_cast<double>(MaxOf(output.type))) stage.max = static_cast<int64_t>(stored(high));
  return stage;
}

}  // namespace markeb::tflite
