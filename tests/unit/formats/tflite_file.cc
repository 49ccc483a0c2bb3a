#include "tflite_file.h"

#include "formats/tflite/file/schema.h"

namespace markeb::tflite {

Bytes TestFile::ToBytes() const {
  flatbuffers::FlatBufferBuilder builder;
  std::vector<flatbuffers::Offset<fb::Buffer>> buffers = {fb::CreateBuffer(builder)};
  std::vector<flatbuffers::Offset<fb::Tensor>> tensor_tables;
  for (const TestTensor& tensor : tensors) {
    Bytes data;
    for (int32_t value : tensor.values.value_or(std::vector<int32_t>())) Append(data, value);
    buffers.push_back(fb::CreateBufferDirect(builder, &data));
    const std::string name = 't' + std::to_string(tensor_tables.size());
    tensor_tables.push_back(fb::CreateTensorDirect(builder, &tensor.shape, static_cast<int8_t>(tensor.type),
                                                   static_cast<uint32_t>(buffers.size() - 1), name.c_str()));
  }
  std::vector<flatbuffers::Offset<fb::OperatorCode>> codes;
  std::vector<flatbuffers::Offset<fb::Operator>> operator_tables;
  for (const TestOperator& op : operators) {
    const flatbuffers::Offset<fb::AnyOptions> options(op.options_type == 0 ? 0 : AddTable(builder, op.options));
    const auto reads = builder.CreateVector(op.inputs);
    const auto writes = builder.CreateVector(op.outputs);
    fb::OperatorBuilder table(builder);
    table.add_opcode_index(static_cast<uint32_t>(codes.size()));
    table.add_inputs(reads);
    table.add_outputs(writes);
    if (op.in_second_union) {
      table.add_builtin_options2_type(op.options_type);
      table.add_builtin_options2(options);
    } else {
      table.add_builtin_options_type(op.options_type);
      table.add_builtin_options(options);
    }
    operator_tables.push_back(table.Finish());
    codes.push_back(fb::CreateOperatorCode(builder, 0, 0, 1, static_cast<int32_t>(op.code)));
  }
  const std::vector subgraphs = {
      fb::CreateSubGraphDirect(builder, &tensor_tables, &inputs, &outputs, &operator_tables)};
  fb::FinishModelBuffer(builder, fb::CreateModelDirect(builder, version, &codes, &subgraphs, nullptr, &buffers));
  return {builder.GetBufferPointer(), builder.GetBufferPointer() + builder.GetSize()};
}

TestFile OneOperator(Builtin code, std::vector<TestTensor> inputs, uint8_t options_type, FlatTable options) {
  const auto result = static_cast<int32_t>(inputs.size());
  TestFile file{std::move(inputs), {{code, {}, {result}, options_type, std::move(options)}}, {}, {result}};
  for (int32_t i = 0; i < result; ++i) {
    file.operators[0].inputs.push_back(i);
    if (!file.tensors[i].values) file.inputs.push_back(i);
  }
  file.tensors.push_back({{1}});
  return file;
}

}  // namespace markeb::tflite
