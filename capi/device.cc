#include "driver/device.h"

#include "boundary.h"

namespace capi = markeb::capi;
namespace driver = markeb::driver;
using markeb::Status;
using markeb::StatusOr;

struct markeb_device {
  std::unique_ptr<markeb::device::Device> device;
};

static_assert(markeb::device::kRegisterBytes == MARKEB_DEVICE_REGISTER_BYTES);

markeb_error* markeb_device_create(const markeb_config* config, const markeb_device_host* host, markeb_device** out) {
  return capi::GuardNew(out, [&]() -> StatusOr<markeb_device*> {
    MARKEB_REQUIRE(config);
    MARKEB_REQUIRE(host);
    MARKEB_ASSIGN_OR_RETURN(const markeb_device_host own, capi::ReadCallbacks(*host, "markeb_device_host"));
    MARKEB_REQUIRE(own.read);
    MARKEB_REQUIRE(own.write);
    const auto read = [own](int64_t address, std::span<uint8_t> bytes) {
      return own.read(own.user_data, address, bytes.data(), bytes.size()) == 0;
    };
    const auto write = [own](int64_t address, markeb::ByteSpan bytes) {
      return own.write(own.user_data, address, bytes.data(), bytes.size()) == 0;
    };
    const auto interrupt = [own](bool is_raised) {
      if (own.interrupt != nullptr) own.interrupt(own.user_data, is_raised ? 1 : 0);
    };
    MARKEB_ASSIGN_OR_RETURN(auto device, driver::MakeDevice(config->config.options(), {read, write}, interrupt));
    return new markeb_device{std::move(device)};
  });
}

void markeb_device_free(markeb_device* device) { delete device; }

markeb_error* markeb_device_read(const markeb_device* device, uint32_t offset, uint32_t* out) {
  return capi::Guard([&]() -> Status {
    MARKEB_REQUIRE(out);
    *out = 0;
    MARKEB_REQUIRE(device);
    MARKEB_ASSIGN_OR_RETURN(*out, device->device->Read(offset));
    return markeb::OkStatus();
  });
}

markeb_error* markeb_device_write(markeb_device* device, uint32_t offset, uint32_t value, const markeb_hooks* hooks) {
  return capi::Guard([&]() -> Status {
    MARKEB_REQUIRE(device);
    MARKEB_ASSIGN_OR_RETURN(const markeb::Context context, capi::ContextOf(hooks, 1));
    return device->device->Write(offset, value, context);
  });
}

markeb_error* markeb_device_describe(const markeb_device* device, const char* topic, markeb_blob** out) {
  return capi::GuardNew(out, [&]() -> StatusOr<markeb_blob*> {
    MARKEB_REQUIRE(device);
    MARKEB_REQUIRE(topic);
    return capi::NewBlob(driver::DescribeDevice(*device->device, topic));
  });
}
