#include "boundary.h"
#include "driver/documents.h"

namespace capi = markeb::capi;
namespace driver = markeb::driver;
using markeb::Status;
using markeb::StatusOr;

markeb_error* markeb_describe(const char* topic, markeb_blob** out) {
  return capi::GuardNew(out, [&]() -> StatusOr<markeb_blob*> {
    MARKEB_REQUIRE(topic);
    return capi::NewBlob(driver::DescribeLibrary(topic));
  });
}

markeb_error* markeb_config_create(const char* npu, markeb_config** out) {
  return capi::GuardNew(out, [&]() -> StatusOr<markeb_config*> {
    driver::Config config;
    if (npu != nullptr) MARKEB_RETURN_IF_ERROR(config.Set("accelerator-config", npu));
    return new markeb_config{std::move(config)};
  });
}

void markeb_config_free(markeb_config* config) { delete config; }

markeb_error* markeb_config_set(markeb_config* config, const char* key, const char* value) {
  return capi::Guard([&]() -> Status {
    MARKEB_REQUIRE(config);
    MARKEB_REQUIRE(key);
    MARKEB_REQUIRE(value);
    return config->config.Set(key, value);
  });
}

markeb_error* markeb_config_add_file(markeb_config* config, const char* name, const void* data, size_t size) {
  return capi::Guard([&]() -> Status {
    MARKEB_REQUIRE(config);
    MARKEB_REQUIRE(name);
    if (data == nullptr) return driver::Config::CheckBuiltInFile(name);
    return config->config.AddFile({name, std::string(static_cast<const char*>(data), size)});
  });
}

markeb_error* markeb_config_describe(const markeb_config* config, const char* topic, markeb_blob** out) {
  return capi::GuardNew(out, [&]() -> StatusOr<markeb_blob*> {
    MARKEB_REQUIRE(config);
    MARKEB_REQUIRE(topic);
    return capi::NewBlob(driver::DescribeConfig(config->config.options(), topic));
  });
}
