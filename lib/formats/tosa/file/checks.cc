#include "formats/tosa/file/checks.h"

#include <algorithm>
#include <string_view>

#include "support/math.h"

namespace markeb::tosa {
namespace {

// Bounds every number that sizes are multiplied by.
constexpr int64_t kLargestNumber = int64_t{1} << 30;

// Each form has a letter for the type of each input and then of the output: b(ool), n(ibble), c (int8), s (int16),
// i (int32), l (int48) or d (a shape's dimensions).
struct Signature {
  Code code;
  std::string_view forms;
  size_t first_constant = SIZE_MAX;  // The inputs from here on are known when compiling.
};

constexpr std::string_view kConvolutions = "ccicci cnicni sclscl";
constexpr std::string_view kIntegerPairs = "ccc sss iii";
constexpr std::string_view kCopies = "bb cc ss ii";
constexpr std::string_view kCopiesWithShape = "bdb cdc sds idi";
constexpr Signature kSignatures[] = {
    {Code::kArgmax, "ci si"},
    {Code::kAvgPool2d, "cccc ssss", 1},
    {Code::kConv2d, kConvolutions, 3},
    {Code::kConv3d, kConvolutions, 3},
    {Code::kDepthwiseConv2d, kConvolutions, 3},
    {Code::kMatmul, "cccci ssssl", 2},
    {Code::kMaxPool2d, "cc ss"},
    {Code::kTransposeConv2d, kConvolutions, 3},
    {Code::kClamp, "cc ss"},
    {Code::kAdd, "iii"},
    {Code::kArithmeticRightShift, kIntegerPairs},
    {Code::kBitwiseAnd, kIntegerPairs},
    {Code::kBitwiseOr, kIntegerPairs},
    {Code::kBitwiseXor, kIntegerPairs},
    {Code::kIntdiv, "iii"},
    {Code::kLogicalAnd, "bbb"},
    {Code::kLogicalLeftShift, kIntegerPairs},
    {Code::kLogicalRightShift, kIntegerPairs},
    {Code::kLogicalOr, "bbb"},
    {Code::kLogicalXor, "bbb"},
    {Code::kMaximum, kIntegerPairs},
    {Code::kMinimum, kIntegerPairs},
    {Code::kMul, "ccci ssci iici", 2},
    {Code::kSub, "iii"},
    {Code::kTable, "ccc ssi", 1},
    {Code::kAbs, "ii"},
    {Code::kBitwiseNot, "cc ss ii"},
    {Code::kClz, "ii"},
    {Code::kLogicalNot, "bb"},
    {Code::kNegate, "cccc ssss iiii", 1},
    {Code::kSelect, "bbbb bccc bsss biii"},
    {Code::kEqual, "iib"},
    {Code::kGreater, "iib"},
    {Code::kGreaterEqual, "iib"},
    {Code::kReduceAll, "bb"},
    {Code::kReduceAny, "bb"},
    {Code::kReduceMax, "cc ss ii"},
    {Code::kReduceMin, "cc ss ii"},
    {Code::kReduceSum, "ii"},
    {Code::kConcat, kCopies},
    {Code::kPad, "bdbb cdcc sdss idii", 1},
    {Code::kReshape, "bdb ndn cdc sds idi ldl", 1},
    {Code::kReverse, kCopies},
    {Code::kSlice, "bddb cddc sdds iddi", 1},
    {Code::kTile, kCopiesWithShape, 1},
    {Code::kTranspose, "bb nn cc ss ii"},
    {Code::kGather, "bib cic sis iii"},
    {Code::kScatter, "bibb cicc siss iiii"},
    {Code::kResize, "cdddc cdddi sddds sdddl", 1},
    {Code::kCast, "bc bs bi cb cc cs ci sb sc ss si ib ic is ii"},
    {Code::kRescale, "", 1},
    {Code::kIdentity, "bb nn cc ss ii ll"},
    {Code::kVariableRead, kCopies},
    {Code::kVariableWrite, kCopies},
};

const Signature* FindSignature(Code code) {
  const Signature* found =
      std::find_if(std::begin(kSignatures), std::end(kSignatures), [&](const Signature& s) { return s.code == code; });
  return found == std::end(kSignatures) ? nullptr : found;
}

char LetterOf(Type type) { return type == Type::kShape ? 'd' : "?bncsil"[static_cast<int>(type)]; }

bool AllWithin(const Shape& values, size_t count, int64_t low, int64_t high = kLargestNumber) {
  return values.size() == count &&
         std::all_of(values.begin(), values.end(), [&](int64_t value) { return value >= low && value <= high; });
}

Status Demand(bool holds, const char* rule) { return holds ? OkStatus() : InvalidModel("%s", rule); }

class Checker {
 public:
  Checker(const Model& model, const Operator& op) : model_(model), op_(op), attributes_(op.attributes) {}

  Status Check() const {
    const Signature& signature = *FindSignature(op_.code);
    MARKEB_RETURN_IF_ERROR(CheckTypes(signature));
    for (size_t slot = signature.first_constant; slot < op_.inputs.size(); ++slot) {
      if (in(slot).data == nullptr) {
        return Unsupported("input '%s' is computed at run time and must be a constant; freeze it when exporting",
                           in(slot).name);
      }
    }
    MARKEB_ASSIGN_OR_RETURN(const Shape shape, ResultShape());
    if (shape == out().shape) return OkStatus();
    return InvalidModel("its output has the shape %s, but its inputs give %s", ShapeText(out().shape),
                        ShapeText(shape));
  }

 private:
  const Tensor& in(size_t slot = 0) const { return model_.tensors[op_.inputs[slot]]; }
  const Tensor& out() const { return model_.tensors[op_.output]; }

  Status CheckTypes(const Signature& signature) const {
    std::string form;
    for (size_t slot = 0; slot < op_.inputs.size(); ++slot) form += LetterOf(in(slot).type);
    if (op_.code == Code::kConcat) form.erase(std::unique(form.begin(), form.end()), form.end());
    form += LetterOf(out().type);
    if (op_.code == Code::kRescale) {
      const char from = form[0];
      const char to = form.back();
      const bool integers = std::string_view("csil").find(from) != std::string_view::npos &&
                            std::string_view("csi").find(to) != std::string_view::npos;
      if (integers && form == std::string{from, attributes_.scale32 ? 'i' : 's', 'c', from, to, to}) return OkStatus();
    }
    if ((" " + std::string(signature.forms) + " ").find(" " + form + " ") != std::string::npos) return OkStatus();
    std::string types;
    for (size_t slot = 0; slot < std::min<size_t>(op_.inputs.size(), 8); ++slot) {
      types += (slot == 0 ? "" : ", ") + NameOf(in(slot).type);
    }
    return InvalidModel("TOSA's integer profile has no form of it from (%s) to %s", types, NameOf(out().type));
  }

  // Only int8 has zero points, and unsigned int16 the middle of its range.
  Status CheckZeroPoint(size_t slot, bool is_unsigned = false) const {
    if (in(slot).Elements() != 1) return InvalidModel("zero point '%s' must be one number", in(slot).name);
    const int64_t value = in(slot).Values()[0];
    if (value == 0 || in(slot).type == Type::kInt8 || (is_unsigned && value == -32768)) return OkStatus();
    return InvalidModel("zero point '%s' is %d and must be 0 for %s", in(slot).name, value, NameOf(in(slot).type));
  }

  Status CheckZeroPoints(size_t first) const {
    MARKEB_RETURN_IF_ERROR(CheckZeroPoint(first));
    return CheckZeroPoint(first + 1);
  }

  Status CheckAxis() const {
    if (attributes_.axis < static_cast<int64_t>(in().shape.size())) return OkStatus();
    return InvalidModel("its axis is %d, but its input has the shape %s", attributes_.axis, ShapeText(in().shape));
  }

  StatusOr<Shape> Broadcast(size_t count) const {
    Shape result = in().shape;
    for (size_t slot = 1; slot < count; ++slot) {
      const Shape& other = in(slot).shape;
      bool fits = other.size() == result.size();
      for (size_t axis = 0; fits && axis < result.size(); ++axis) {
        fits = result[axis] == other[axis] || result[axis] == 1 || other[axis] == 1;
        result[axis] = std::max(result[axis], other[axis]);
      }
      if (!fits) return InvalidModel("the shapes %s and %s do not broadcast", ShapeText(in().shape), ShapeText(other));
    }
    return result;
  }

  // The input's shape after a window of `kernel` taps over the axes from 1 on.
  StatusOr<Shape> Slide(const Shape& kernel, const Shape& dilation) const {
    const size_t axes = kernel.size();
    if (in().shape.size() != axes + 2 || !AllWithin(kernel, axes, 1) || !AllWithin(dilation, axes, 1) ||
        !AllWithin(attributes_.stride, axes, 1) || !AllWithin(attributes_.pad, 2 * axes, 0)) {
      return InvalidModel(
          "it needs an input of rank %d, a positive kernel, stride and dilation, and no negative padding", axes + 2);
    }
    Shape result = in().shape;
    for (size_t i = 0; i < axes; ++i) {
      const int64_t room =
          result[i + 1] - 1 + attributes_.pad[2 * i] + attributes_.pad[2 * i + 1] - (kernel[i] - 1) * dilation[i];
      MARKEB_RETURN_IF_ERROR(Demand(room >= 0, "its window is larger than its padded input"));
      result[i + 1] = room / attributes_.stride[i] + 1;
    }
    return result;
  }

  StatusOr<Shape> Pool() const {
    MARKEB_RETURN_IF_ERROR(Demand(attributes_.kernel.size() == 2, "its kernel must have two axes"));
    MARKEB_ASSIGN_OR_RETURN(Shape result, Slide(attributes_.kernel, {1, 1}));
    for (size_t i = 0; i < 4; ++i) {
      MARKEB_RETURN_IF_ERROR(Demand(attributes_.pad[i] < attributes_.kernel[i / 2], "its padding fills a window"));
    }
    if (op_.code == Code::kAvgPool2d) MARKEB_RETURN_IF_ERROR(CheckZeroPoints(1));
    return result;
  }

  StatusOr<Shape> Spread(const Shape& kernel) const {
    MARKEB_RETURN_IF_ERROR(Demand(AllWithin(attributes_.stride, 2, 1) && AllWithin(attributes_.pad, 4, -kLargestNumber),
                                  "it needs two positive strides and four paddings"));
    Shape result = in().shape;
    for (size_t i = 0; i < 2; ++i) {
      const int64_t before = attributes_.pad[2 * i];
      const int64_t after = attributes_.pad[2 * i + 1];
      MARKEB_RETURN_IF_ERROR(Demand(std::min(before, after) > -kernel[i], "it crops a whole kernel"));
      result[i + 1] = (result[i + 1] - 1) * attributes_.stride[i] + before + after + kernel[i];
    }
    return result;
  }

  StatusOr<Shape> Convolution() const {
    const Shape& weights = in(1).shape;
    const size_t rank = op_.code == Code::kConv3d ? 5 : 4;
    const bool depthwise = op_.code == Code::kDepthwiseConv2d;
    if (in().shape.size() != rank || weights.size() != rank || weights[depthwise ? 2 : rank - 1] != in().shape.back()) {
      return InvalidModel("weights of shape %s do not fit an input of %s", ShapeText(weights), ShapeText(in().shape));
    }
    const int64_t depth = depthwise ? weights[2] * weights[3] : weights[0];
    if (in(2).shape != Shape{1} && in(2).shape != Shape{depth}) {
      return InvalidModel("its bias has the shape %s and must have 1 or %d values", ShapeText(in(2).shape), depth);
    }
    MARKEB_RETURN_IF_ERROR(CheckZeroPoints(3));
    const Shape kernel = depthwise ? Shape{weights[0], weights[1]} : Shape(weights.begin() + 1, weights.end() - 1);
    MARKEB_ASSIGN_OR_RETURN(Shape result,
                            op_.code == Code::kTransposeConv2d ? Spread(kernel) : Slide(kernel, attributes_.dilation));
    result.back() = depth;
    return result;
  }

  StatusOr<Shape> Rescale() const {
    const bool wide = in().type >= Type::kInt32 || out().type == Type::kInt32;
    MARKEB_RETURN_IF_ERROR(Demand(!wide || !(attributes_.input_unsigned || attributes_.output_unsigned),
                                  "unsigned data goes with 8 and 16 bits only"));
    MARKEB_RETURN_IF_ERROR(Demand(attributes_.scale32 ? in().type != Type::kInt48 : !attributes_.double_round,
                                  "int48 needs 16-bit multipliers, and double rounding 32-bit ones"));
    const int64_t count = attributes_.per_channel && !in().shape.empty() ? in().shape.back() : 1;
    if (!AllWithin(in(1).Values(), count, 0, MaxOf(DataType::kInt32)) || !AllWithin(in(2).Values(), count, 0, 63)) {
      return InvalidModel("it needs %d multipliers that are not negative, and as many shifts of 0 to 63", count);
    }
    MARKEB_RETURN_IF_ERROR(CheckZeroPoint(3, attributes_.input_unsigned));
    MARKEB_RETURN_IF_ERROR(CheckZeroPoint(4, attributes_.output_unsigned));
    return in().shape;
  }

  StatusOr<Shape> Resize() const {
    const Shape scale = in(1).Values();
    const Shape offset = in(2).Values();
    const Shape border = in(3).Values();
    constexpr int64_t kLargestScale = 1 << 15;
    MARKEB_RETURN_IF_ERROR(Demand(in().shape.size() == 4 && AllWithin(scale, 4, 1, kLargestScale) &&
                                      AllWithin(offset, 2, -kLargestNumber) && AllWithin(border, 2, -kLargestNumber),
                                  "it needs an image, four scale factors of 1 to 2^15, two offsets and two borders"));
    MARKEB_RETURN_IF_ERROR(
        Demand(attributes_.bilinear == (out().type != in().type), "only bilinear results are wider"));
    Shape result = in().shape;
    for (size_t i = 0; i < 2; ++i) {
      const int64_t numerator = scale[2 * i];
      MARKEB_RETURN_IF_ERROR(
          Demand(offset[i] >= -numerator && border[i] < numerator, "it samples more than one pixel beyond an edge"));
      result[i + 1] = FloorDiv((result[i + 1] - 1) * numerator - offset[i] + border[i], scale[2 * i + 1]) + 1;
    }
    return result;
  }

  StatusOr<Shape> Concat() const {
    MARKEB_RETURN_IF_ERROR(CheckAxis());
    Shape result = in().shape;
    for (size_t slot = 1; slot < op_.inputs.size(); ++slot) {
      Shape piece = in(slot).shape;
      MARKEB_RETURN_IF_ERROR(Demand(piece.size() == result.size(), "its inputs differ in rank"));
      result[attributes_.axis] += piece[attributes_.axis];
      piece[attributes_.axis] = result[attributes_.axis];
      MARKEB_RETURN_IF_ERROR(Demand(piece == result, "its inputs differ on another axis than the one that it joins"));
    }
    return result;
  }

  // PAD, SLICE and TILE, which take numbers for each axis.
  StatusOr<Shape> Resized() const {
    Shape result = in().shape;
    const size_t rank = result.size();
    const Shape numbers = in(1).Values();
    MARKEB_RETURN_IF_ERROR(Demand(AllWithin(numbers, op_.code == Code::kPad ? 2 * rank : rank, 0),
                                  "its shape operand needs numbers for each axis, none of them negative"));
    if (op_.code == Code::kSlice) {
      result = in(2).Values();
      MARKEB_RETURN_IF_ERROR(Demand(AllWithin(result, rank, 1), "it needs a positive size for each axis"));
    }
    MARKEB_RETURN_IF_ERROR(Demand(op_.code != Code::kPad || in(2).Elements() == 1, "its fill must be one number"));
    for (size_t axis = 0; axis < rank; ++axis) {
      if (op_.code == Code::kPad) result[axis] += numbers[2 * axis] + numbers[2 * axis + 1];
      if (op_.code == Code::kTile) result[axis] *= numbers[axis];
      if (op_.code == Code::kSlice && numbers[axis] + result[axis] > in().shape[axis]) {
        return InvalidModel("it reads past the end of axis %d", axis);
      }
    }
    return result;
  }

  StatusOr<Shape> Transposed() const {
    Shape sorted = attributes_.permutation;
    std::sort(sorted.begin(), sorted.end());
    const size_t rank = in().shape.size();
    MARKEB_RETURN_IF_ERROR(Demand(AllWithin(sorted, rank, 0, static_cast<int64_t>(rank) - 1) &&
                                      std::adjacent_find(sorted.begin(), sorted.end()) == sorted.end(),
                                  "its permutation must name each axis once"));
    Shape result;
    for (int64_t axis : attributes_.permutation) result.push_back(in().shape[axis]);
    return result;
  }

  StatusOr<Shape> ResultShape() const {
    Shape shape = in().shape;
    switch (op_.code) {
      case Code::kArgmax:
        MARKEB_RETURN_IF_ERROR(CheckAxis());
        shape.erase(shape.begin() + attributes_.axis);
        return shape;
      case Code::kReduceAll:
      case Code::kReduceAny:
      case Code::kReduceMax:
      case Code::kReduceMin:
      case Code::kReduceSum:
      case Code::kReverse:
        MARKEB_RETURN_IF_ERROR(CheckAxis());
        if (op_.code != Code::kReverse) shape[attributes_.axis] = 1;
        return shape;
      case Code::kAvgPool2d:
      case Code::kMaxPool2d:
        return Pool();
      case Code::kConv2d:
      case Code::kConv3d:
      case Code::kDepthwiseConv2d:
      case Code::kTransposeConv2d:
        return Convolution();
      case Code::kMatmul: {
        const Shape& rhs = in(1).shape;
        MARKEB_RETURN_IF_ERROR(Demand(shape.size() == 3 && rhs.size() == 3 && shape[2] == rhs[1] &&
                                          (shape[0] == rhs[0] || shape[0] == 1 || rhs[0] == 1),
                                      "it takes [N, H, C] and [N, C, W], where either N may be 1"));
        MARKEB_RETURN_IF_ERROR(CheckZeroPoints(2));
        return Shape{std::max(shape[0], rhs[0]), shape[1], rhs[2]};
      }
      case Code::kClamp:
        MARKEB_RETURN_IF_ERROR(Demand(attributes_.least <= attributes_.most, "its lower limit is above its upper one"));
        return shape;
      case Code::kMul:
        MARKEB_RETURN_IF_ERROR(Demand(AllWithin(in(2).Values(), 1, 0, in().type == Type::kInt32 ? 63 : 0),
                                      "its shift must be one number, 0 to 63 for int32 and otherwise 0"));
        return Broadcast(2);
      case Code::kTable:
        MARKEB_RETURN_IF_ERROR(Demand(in(1).Elements() == (in().type == Type::kInt8 ? 256 : 513),
                                      "its table must have 256 int8 or 513 int16 entries"));
        return shape;
      case Code::kCast:
        MARKEB_RETURN_IF_ERROR(
            Demand(!attributes_.input_unsigned || in().type != Type::kBool, "a bool cannot be read as unsigned"));
        return shape;
      case Code::kNegate:
        MARKEB_RETURN_IF_ERROR(CheckZeroPoints(1));
        return shape;
      case Code::kConcat:
        return Concat();
      case Code::kPad:
      case Code::kSlice:
      case Code::kTile:
        return Resized();
      case Code::kReshape:
        MARKEB_RETURN_IF_ERROR(Demand(in().Elements() == out().Elements(), "it changes the number of elements"));
        return out().shape;
      case Code::kTranspose:
        return Transposed();
      case Code::kGather:
      case Code::kScatter: {
        const Shape& indices = in(1).shape;
        MARKEB_RETURN_IF_ERROR(Demand(shape.size() == 3 && indices.size() == 2 && indices[0] == shape[0],
                                      "it takes values [N, K, C] and indices [N, W]"));
        if (in(1).data != nullptr && !AllWithin(in(1).Values(), in(1).Elements(), 0, shape[1] - 1)) {
          return InvalidModel("an index in '%s' is out of range for %d rows", in(1).name, shape[1]);
        }
        const Shape rows{shape[0], indices[1], shape[2]};
        if (op_.code == Code::kGather) return rows;
        MARKEB_RETURN_IF_ERROR(Demand(in(2).shape == rows, "its updates must be [N, W, C]"));
        return shape;
      }
      case Code::kResize:
        return Resize();
      case Code::kRescale:
        return Rescale();
      default:
        return Broadcast(op_.inputs.size());
    }
  }

  const Model& model_;
  const Operator& op_;
  const Attributes& attributes_;
};

}  // namespace

Status CheckInProfile(Code code) {
  if (FindSignature(code) != nullptr) return OkStatus();
  if (code == Code::kCondIf || code == Code::kWhileLoop) {
    return Unsupported("markeb compiles no control flow for any NPU; unroll it, or keep it out of the delegated graph");
  }
  return Unsupported("it is outside TOSA's integer profile, so no Ethos-U runs it; quantise it, or keep it on the CPU");
}

Status CheckOperator(const Model& model, const Operator& op) { return Checker(model, op).Check(); }

}  // namespace markeb::tosa
