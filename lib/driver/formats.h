// The table of formats. Nothing else outside lib/formats reads or writes one.
#pragma once

#include <string>

#include "model/model.h"

namespace markeb::driver {

// Tells the format from the bytes, which are untrusted and are copied.
StatusOr<model::Entry> LoadModel(ByteSpan file);
// As markeb.h numbers them.
int FormatNumber(const model::Model& model);

// See tflite::JoinFiles.
StatusOr<Bytes> JoinFiles(std::span<const ByteSpan> files, std::vector<int64_t>& starts);

// For a program with no CPU operator.
StatusOr<std::string> WriteArchive(const model::Program& program);

// The name of an operator that can be left on the CPU, from the user's spelling.
StatusOr<std::string> CanonicalOperator(const std::string& text);
// A page of Markdown.
std::string DescribeOperators();

}  // namespace markeb::driver
