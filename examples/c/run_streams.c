/* Compiles a model and runs it as firmware would, from nothing but what the C API returns: the constants, the sizes of
 * the regions, the place of each tensor and the command streams. markeb_simulate stands in for the driver.
 *
 *   cc run_streams.c $(pkg-config --cflags --libs markeb) -o run_streams
 *   ./run_streams MODEL NPU INPUTS.bin OUTPUTS.bin [KEY VALUE]...
 *
 * The two files hold the raw bytes of all inputs, and of all outputs, end to end. */
#include <markeb/markeb.h>
#include <stdio.h>
#include <stdlib.h>

enum { REGION_COUNT = 5 };

static void require(int condition, const char* problem) {
  if (condition) return;
  fprintf(stderr, "%s\n", problem);
  exit(1);
}

static void check(markeb_error* error) { require(error == NULL, markeb_error_message(error)); }

static markeb_memory allocate(size_t size) {
  markeb_memory memory = {calloc(size + 1, 1), size};
  require(memory.data != NULL, "out of memory");
  return memory;
}

static markeb_model* load_model(const char* path) {
  FILE* file = fopen(path, "rb");
  require(file != NULL && fseek(file, 0, SEEK_END) == 0, "cannot open the model");
  markeb_memory content = allocate((size_t)ftell(file));
  rewind(file);
  require(fread(content.data, 1, content.size, file) == content.size, "cannot read the model");
  fclose(file);

  markeb_model* model;
  check(markeb_model_load(content.data, content.size, &model));
  free(content.data);
  return model;
}

static void print_layout(const markeb_program* program, size_t buffer_count) {
  puts("region   offset     size    steps  name");
  for (size_t i = 0; i < buffer_count; ++i) {
    markeb_buffer_info buffer = {.struct_size = sizeof buffer};
    check(markeb_program_buffer(program, i, &buffer));
    printf("%6d %8lld %8lld %4lld-%-3lld  %s\n", (int)buffer.region, (long long)buffer.offset,
           (long long)buffer.size_bytes, (long long)buffer.live_begin, (long long)buffer.live_end - 1, buffer.name);
  }
}

/* `index` counts the inputs, then the outputs. */
static markeb_memory find_tensor(const markeb_program* program, size_t index, const markeb_memory* regions) {
  markeb_tensor_info tensor = {.struct_size = sizeof tensor};
  check(markeb_program_tensor(program, index, &tensor));
  require(tensor.region != MARKEB_REGION_NONE, "a tensor has no place in the NPU's memory");
  markeb_memory place = {(char*)regions[tensor.region].data + tensor.offset, (size_t)tensor.size_bytes};
  return place;
}

int main(int argc, char** argv) {
  require(argc >= 5 && argc % 2 == 1, "usage: run_streams MODEL NPU INPUTS.bin OUTPUTS.bin [KEY VALUE]...");

  markeb_model* model = load_model(argv[1]);
  markeb_config* config;
  check(markeb_config_create(argv[2], &config));
  check(markeb_config_set(config, "require-npu", "true")); /* There is no interpreter here for CPU operators. */
  for (int i = 5; i < argc; i += 2) check(markeb_config_set(config, argv[i], argv[i + 1]));

  markeb_program* program;
  check(markeb_compile(model, config, NULL, &program));
  markeb_config_free(config);
  markeb_model_free(model);

  markeb_program_info info = {.struct_size = sizeof info};
  check(markeb_program_get_info(program, &info));
  print_layout(program, info.buffer_count);

  markeb_blob* constants;
  check(markeb_program_artifact(program, "constants.bin", &constants));
  const markeb_memory regions[REGION_COUNT] = {{(void*)markeb_blob_data(constants), markeb_blob_size(constants)},
                                               allocate((size_t)info.arena_bytes),
                                               allocate((size_t)info.fast_bytes),
                                               allocate((size_t)info.input_region_bytes),
                                               allocate((size_t)info.output_region_bytes)};

  FILE* inputs = fopen(argv[3], "rb");
  require(inputs != NULL, "cannot open the inputs");
  for (size_t i = 0; i < info.input_count; ++i) {
    const markeb_memory place = find_tensor(program, i, regions);
    require(fread(place.data, 1, place.size, inputs) == place.size, "the inputs are too short");
  }
  fclose(inputs);

  for (size_t segment = 0; segment < info.segment_count; ++segment) {
    markeb_bytes stream;
    check(markeb_program_command_stream(program, segment, &stream));
    check(markeb_simulate(stream.data, stream.size, regions, REGION_COUNT, NULL));
  }

  FILE* outputs = fopen(argv[4], "wb");
  require(outputs != NULL, "cannot open the outputs");
  for (size_t i = 0; i < info.output_count; ++i) {
    const markeb_memory place = find_tensor(program, info.input_count + i, regions);
    require(fwrite(place.data, 1, place.size, outputs) == place.size, "cannot write the outputs");
  }
  require(fclose(outputs) == 0, "cannot write the outputs");

  for (int region = MARKEB_REGION_ARENA; region < REGION_COUNT; ++region) free(regions[region].data);
  markeb_blob_free(constants);
  markeb_program_free(program);
  return 0;
}
