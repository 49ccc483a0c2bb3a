// The tensors that --input names.
#pragma once

#include <string>
#include <vector>

#include "arguments.h"
#include "files.h"

namespace markeb::cli {

// `paths` has a file, a batched .npy file or a folder for each of the model's inputs. Returns set after set.
std::vector<std::string> ReadInputSets(const std::vector<std::string>& paths, Files& files, const Model& model);

// One for each of the model's inputs or outputs, as `flag` says: given in order, or as NAME=FILE.
std::vector<std::string> FilesOfTensors(const Arguments& arguments, const std::string& flag, const Model& model);

}  // namespace markeb::cli
