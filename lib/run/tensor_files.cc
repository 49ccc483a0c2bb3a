#include "run/tensor_files.h"

#include <algorithm>

#include "run/npy.h"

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

StatusOr<ByteSpan> DenseBytes(const model::Tensor& tensor, bool sign_is_known, bool takes_batch, ByteSpan content) {
  // Raw bytes can start as a .npy file does, but then they are not longer than the tensor. A whole .npy file of that
  // length is no accident, though: it holds fewer bytes than the tensor, or is a batch.
  const StatusOr<Array> array = ReadNpy(content);
  if (std::ssize(content) == tensor.ByteSize() && !array.ok()) return content;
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
  const bool same_type = type == NameOf(tensor.type) || (!sign_is_known && type == "u" + NameOf(tensor.type));
  if (same_type && WithoutOnes(array->shape) == WithoutOnes(tensor.shape)) return array->data;
  const std::string mismatch = safe::StrFormat("%s, but the array is %s %s", wanted, type, ShapeText(array->shape));
  if (!same_type || !takes_batch) return InvalidArgument("%s", mismatch);
  const Status batch = CheckBatch(tensor.shape, array->shape);
  if (!batch.ok()) return InvalidArgument("%s; %s", mismatch, MessageOf(batch));
  return array->data;
}

}  // namespace

StatusOr<std::string> FormatTensor(const model::Tensor& tensor, ByteSpan dense, const std::string& format) {
  if (format == "raw") return std::string(dense.begin(), dense.end());
  if (format != "npy") return InvalidArgument("the format '%s' is not raw or npy", format);
  const std::string descriptor = DescriptorOfType(NameOf(tensor.type));
  if (descriptor.empty())
    return Unsupported("NumPy has no type %s; write tensor '%s' raw", NameOf(tensor.type), tensor.name);
  return WriteNpy({descriptor, tensor.shape, dense});
}

StatusOr<std::string> ConvertTensor(const model::Entry& entry, size_t index, ByteSpan content,
                                    const std::string& format) {
  const bool takes_batch = format == "sets";
  if (format != "raw" && format != "npy" && !takes_batch)
    return InvalidArgument("the format '%s' is not raw or npy, nor sets", format);
  const size_t inputs = entry.inputs.size();
  const model::Tensor& tensor = index < inputs ? entry.inputs[index] : entry.outputs[index - inputs];
  MARKEB_ASSIGN_OR_RETURN(const ByteSpan dense, DenseBytes(tensor, entry.model->knows_signs, takes_batch, content));
  return FormatTensor(tensor, dense, takes_batch ? "raw" : format);
}

}  // namespace markeb::run
