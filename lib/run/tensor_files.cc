#include "run/tensor_files.h"

#include <algorithm>

#include "run/npy.h"
#include "run/real_values.h"

namespace markeb::run {
namespace {

Shape WithoutOnes(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

// For an array that has not the tensor's shape.
Status CheckBatch(const Shape& tensor, const Shape& array) {
  const Shape rest(array.begin() + (array.empty() ? 0 : 1), array.end());
  if (!array.empty() && WithoutOnes(rest) == WithoutOnes(tensor))
    return array[0] > 0 ? OkStatus() : InvalidArgument("that is a batch of no sets");
  Shape batch = tensor;
  if (!batch.empty() && batch[0] == 1) batch.erase(batch.begin());
  const std::string wanted = batch.empty() ? "[N]" : "[N, " + ShapeText(batch).substr(1);
  if (!array.empty() && !tensor.empty() && tensor[0] > 1 && array[0] % tensor[0] == 0 &&
      rest == Shape(tensor.begin() + 1, tensor.end())) {
    return InvalidArgument("its first axis could count rows or sets, so give the sets an axis of their own: %s",
                           wanted);
  }
  return InvalidArgument("N sets have the shape %s", wanted);
}

bool HasType(const model::Tensor& tensor, bool sign_is_known, const std::string& type) {
  if (type == NameOf(tensor.type)) return true;
  const std::string plain = safe::StrFormat("int%d", BitsOf(tensor.type));
  return !sign_is_known && IntegerTypeOf(tensor.type) && (type == plain || type == "u" + plain);
}

StatusOr<Bytes> DenseBytes(const model::Tensor& tensor, bool sign_is_known, bool takes_batch, ByteSpan content) {
  // Raw bytes can start as a .npy file does, but then they are not longer than the tensor. A whole .npy file of that
  // length is no accident, though: it holds fewer bytes than the tensor, or is a batch.
  const StatusOr<Array> array = ReadNpy(content);
  if (std::ssize(content) == tensor.ByteSize() && !array.ok()) return Bytes(content.begin(), content.end());
  const std::string wanted =
      safe::StrFormat("tensor '%s' is %s %s", tensor.name, NameOf(tensor.type), ShapeText(tensor.shape));
  if (!IsNpy(content)) {
    const bool is_multiple = tensor.ByteSize() > 0 && !content.empty() && std::ssize(content) % tensor.ByteSize() == 0;
    return InvalidArgument("%s, which is %d bytes, but %d were given%s", wanted, tensor.ByteSize(), content.size(),
                           takes_batch && is_multiple ? "; raw bytes do not tell several sets from a wider type, so "
                                                        "give a batched .npy file or a folder"
                                                      : "");
  }
  if (!array.ok()) return InvalidArgument("%s", MessageOf(array.status()));
  const std::string type = TypeOfDescriptor(array->descriptor);
  const bool same_type = HasType(tensor, sign_is_known, type);
  const bool is_real = type == "float32" || type == "float64";
  const std::string mismatch = safe::StrFormat("%s, but the array is %s %s", wanted, type, ShapeText(array->shape));
  if (!same_type && !(is_real && TakesRealValues(tensor))) {
    return InvalidArgument("%s%s", mismatch, is_real ? "; the tensor has no one scale to quantise floats with" : "");
  }
  if (WithoutOnes(array->shape) != WithoutOnes(tensor.shape)) {
    if (!takes_batch) return InvalidArgument("%s", mismatch);
    const Status batch = CheckBatch(tensor.shape, array->shape);
    if (!batch.ok()) return InvalidArgument("%s; %s", mismatch, MessageOf(batch));
  }
  if (same_type) return Bytes(array->data.begin(), array->data.end());
  return FromRealValues(tensor, array->data, /*are_doubles=*/type == "float64");
}

// Values that follow each other as one array. A first axis of size 1 counts them, and otherwise a new one does.
StatusOr<std::string> FormatBatch(model::Tensor tensor, ByteSpan dense, const std::string& format) {
  const int64_t size = tensor.ByteSize();
  if (size == 0 || dense.empty() || std::ssize(dense) % size != 0)
    return InvalidArgument("tensor '%s' has %d bytes, and %d are no number of those", tensor.name, size, dense.size());
  if (tensor.shape.empty() || tensor.shape[0] != 1) tensor.shape.insert(tensor.shape.begin(), 1);
  tensor.shape[0] = std::ssize(dense) / size;
  return FormatTensor(tensor, dense, format);
}

}  // namespace

StatusOr<std::string> FormatTensor(const model::Tensor& tensor, ByteSpan dense, const std::string& format) {
  if (format == "raw") return std::string(dense.begin(), dense.end());
  if (format != "npy" && format != "real") return InvalidArgument("the format '%s' is not raw, npy or real", format);
  if (format == "real" && IsQuantised(tensor)) return WriteNpy({"<f4", tensor.shape, ToRealValues(tensor, dense)});
  const std::string descriptor = DescriptorOfType(NameOf(tensor.type));
  if (descriptor.empty())
    return Unsupported("NumPy has no type %s; write tensor '%s' raw", NameOf(tensor.type), tensor.name);
  return WriteNpy({descriptor, tensor.shape, dense});
}

StatusOr<std::string> ConvertTensor(const model::Entry& entry, size_t index, ByteSpan content,
                                    const std::string& format) {
  const size_t inputs = entry.inputs.size();
  const model::Tensor& tensor = index < inputs ? entry.inputs[index] : entry.outputs[index - inputs];
  if (format == "raw-batch" || format == "npy-batch" || format == "real-batch")
    return FormatBatch(tensor, content, format.substr(0, format.find('-')));
  const bool takes_batch = format == "sets";
  if (format != "raw" && format != "npy" && format != "real" && !takes_batch)
    return InvalidArgument("the format '%s' is not raw, npy, real or sets, nor one of the first three with -batch",
                           format);
  MARKEB_ASSIGN_OR_RETURN(const Bytes dense, DenseBytes(tensor, entry.model->knows_signs, takes_batch, content));
  return FormatTensor(tensor, dense, takes_batch ? "raw" : format);
}

}  // namespace markeb::run
