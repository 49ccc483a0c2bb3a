// The commands. Each returns its exit code, or throws an Error.
#pragma once

#include <cstdint>
#include <string>

#include "arguments.h"
#include "json.h"

namespace markeb::cli {

int CompileCommand(const Arguments& arguments);
int CompareCommand(const Arguments& arguments);
int LinkCommand(const Arguments& arguments);
int EmulateCommand(const Arguments& arguments);
int InspectCommand(const Arguments& arguments);
int RunCommand(const Arguments& arguments);
int VerifyCommand(const Arguments& arguments);

// Answers a flag that needs no model, such as --version. Returns whether there was one.
bool AnswerQuery(const Arguments& arguments);

// Its errors name the file.
Model LoadModel(Files& files, const std::string& path);
// At the signature that the arguments name.
Model LoadEntry(const Arguments& arguments, Files& files, const std::string& path);

// "over_budget", and so on.
const char* NameOfError(int32_t code);
Json ErrorJson(const Error& error);
void PrintJsonError(const Error& error);

}  // namespace markeb::cli
