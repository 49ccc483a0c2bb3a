// The files of a compile: their names, and what else in the output folder they must not be confused with.
#pragma once

#include <string>
#include <vector>

#include "arguments.h"
#include "json.h"

namespace markeb::cli {

// A kind of file: the artifact, and what follows the model's name in the file's.
struct Product {
  const char* emit;  // The names for --emit that ask for it together, or null.
  const char* artifact;
  const char* suffix;
  bool is_source = false;  // Named after the C identifier.
};

// Whether --emit names it.
bool Emits(const Arguments& arguments, const std::string& name);
// Whether the flags describe firmware without an interpreter, and no other.
bool IsForBareAlone(const Arguments& arguments);

// These two fail on a flag's bad value.
Product MainProduct(const Arguments& arguments, const Model& model);
std::vector<Product> ExtraProducts(const Arguments& arguments);

// A self-test with no other C output is for the main file's kind of firmware, and brings that output with it.
Arguments WithTestedOutput(Arguments arguments, const Product& main);

// Fails if generated C would take a name that another model's has in the folder.
void CheckIdentifier(const std::string& folder, const std::string& identifier, std::string_view source);

class OutputFolder {
 public:
  OutputFolder(const Arguments& arguments, const Program& program, const Json& report);

  // The main file, the summary, then the extras. Fails if they would take a name that another model has in the folder.
  std::vector<OutputFile> MakeOutputs(const Product& main, const std::vector<Product>& extras) const;

  // The paths of this model's files from earlier compiles, where this one would have given them other content.
  std::vector<std::string> Leftovers(const std::vector<OutputFile>& written) const;

 private:
  std::string NameOf(const Product& product) const;
  void CheckLetterCase(const std::string& name) const;
  bool IsCurrent(const Product& product) const;

  const Program& program_;
  std::string folder_;
  std::string stem_;
  std::string identifier_;
  std::string summary_name_;
  std::vector<std::string> earlier_names_;
};

}  // namespace markeb::cli
