/* compile MODEL NPU OUTPUT. Several threads share the model and the config, and must all get the same bytes. */
#include <markeb/markeb.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kThreads = 4, kMaxModelBytes = 1 << 24 };

static markeb_model* model;
static markeb_config* config;

static void Check(markeb_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "error: %s\n", markeb_error_message(error));
  exit(1);
}

static void* Compile(void* result) {
  markeb_program* program;
  markeb_blob* report;
  Check(markeb_compile(model, config, NULL, &program));
  Check(markeb_program_artifact(program, "report.json", &report));
  Check(markeb_program_artifact(program, "model.tflite", result));
  markeb_blob_free(report);
  markeb_program_free(program);
  return NULL;
}

int main(int argc, char** argv) {
  static char source[kMaxModelBytes];
  FILE* file = argc == 4 ? fopen(argv[1], "rb") : NULL;
  if (file == NULL) return 2;
  Check(markeb_model_load(source, fread(source, 1, sizeof source, file), &model));
  fclose(file);
  Check(markeb_config_create(argv[2], &config));
  Check(markeb_config_set(config, "optimise", "Size"));
  Check(markeb_config_set(config, "threads", "2"));

  pthread_t threads[kThreads];
  markeb_blob* results[kThreads];
  for (int i = 0; i < kThreads; ++i) {
    if (pthread_create(&threads[i], NULL, Compile, &results[i]) != 0) return 2;
  }
  for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);

  const void* data = markeb_blob_data(results[0]);
  const size_t size = markeb_blob_size(results[0]);
  for (int i = 1; i < kThreads; ++i) {
    if (markeb_blob_size(results[i]) != size || memcmp(markeb_blob_data(results[i]), data, size) != 0) return 3;
  }
  file = fopen(argv[3], "wb");
  return file != NULL && fwrite(data, 1, size, file) == size && fclose(file) == 0 ? 0 : 2;
}
