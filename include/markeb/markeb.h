/* markeb: a compiler for Arm's Ethos-U NPUs. This header is the whole ABI, and its reference manual.
 *
 *   markeb_model_load(bytes, size, &model);
 *   markeb_config_create("ethos-u55-128", &config);
 *   markeb_config_set(config, "optimise", "Size");
 *   markeb_compile(model, config, NULL, &program);
 *   markeb_program_artifact(program, "model.tflite", &blob);
 *
 * Errors. A function that can fail returns a markeb_error*, which is NULL on success; free any other value with
 * markeb_error_free. After a failure each handle that the call would have made is NULL, and nothing else needs
 * freeing. NULL for a required pointer, an index out of range and a failed allocation are all errors. The library
 * never prints, exits, throws, or touches a file or the environment. One exception: the JSON library allocates while
 * it unwinds, so running out of memory inside a call that returns JSON may end the process.
 *
 * Ownership. The library copies what it keeps of its arguments. A handle belongs to the caller, depends on no other
 * handle, and may be freed in any order; freeing NULL does nothing. A pointer that is read from a handle is valid
 * until that handle is freed. Strings are UTF-8 and end in a NUL.
 *
 * Threads. There is no global state. Any number of threads may use one handle through const pointers at once. A call
 * that takes it without const needs it to itself. Hooks are called on the thread that made the call.
 *
 * Compatibility. Within a major version things are only ever added: functions, enumerators, options, artifacts, JSON
 * keys, and fields at the end of structs. Zero each struct that has `struct_size`, and set that field to its sizeof.
 * The library touches only the fields that both sides know, and leaves `struct_size` as it is. Expect enumerators
 * that you do not know. Message texts may change. Everything here is since 1.0 unless it says otherwise.
 */
#ifndef MARKEB_MARKEB_H_
#define MARKEB_MARKEB_H_

#include <stddef.h>
#include <stdint.h>

#define MARKEB_VERSION_MAJOR 1
#define MARKEB_VERSION_MINOR 1
#define MARKEB_VERSION_PATCH 0
#define MARKEB_VERSION_NUMBER (MARKEB_VERSION_MAJOR * 10000 + MARKEB_VERSION_MINOR * 100 + MARKEB_VERSION_PATCH)

/* Define MARKEB_STATIC when linking the static library. */
#if defined(MARKEB_STATIC)
#define MARKEB_API
#elif defined(_WIN32) && defined(MARKEB_BUILDING)
#define MARKEB_API __declspec(dllexport)
#elif defined(_WIN32)
#define MARKEB_API __declspec(dllimport)
#else
#define MARKEB_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct markeb_error markeb_error;     /* A code and a message. */
typedef struct markeb_blob markeb_blob;       /* Bytes that the library made. Immutable. */
typedef struct markeb_model markeb_model;     /* A source network or a compiled one. Immutable. */
typedef struct markeb_config markeb_config;   /* An NPU, its memory system and the options. */
typedef struct markeb_program markeb_program; /* The result of a compile. Immutable. */
typedef struct markeb_runner markeb_runner;   /* A model being run on the PC, with its state. */
typedef struct markeb_device markeb_device;   /* An NPU's registers, for an emulator. Since 1.1. */

/* Borrowed bytes, to read or to write. These two structs will never grow. */
typedef struct markeb_bytes {
  const void* data;
  size_t size;
} markeb_bytes;

typedef struct markeb_memory {
  void* data;
  size_t size;
} markeb_memory;

/* ---- Version and self-description ---- */

/* The loaded library's version, as "1.0.0" (a static string) and in the form of MARKEB_VERSION_NUMBER. */
MARKEB_API const char* markeb_version(void);
MARKEB_API int32_t markeb_version_number(void);

/* Makes a document about the library. `topic` is one of:
 *   "options.json"    each option's key, type, choices, default, group and help, enough to build a form;
 *   "targets.json"    the NPUs, with the built-in system configurations and memory modes that suit each;
 *   "operators.md"    the operators that can run on the NPU. */
MARKEB_API markeb_error* markeb_describe(const char* topic, markeb_blob** out);

/* ---- Errors ---- */

enum {
  MARKEB_OK = 0,
  MARKEB_ERROR_INVALID_ARGUMENT = 1, /* The caller's mistake. */
  MARKEB_ERROR_INVALID_MODEL = 2,    /* A damaged or inconsistent file, or a stream that breaks a hardware rule. */
  MARKEB_ERROR_INVALID_CONFIG = 3,   /* A bad option or .ini file. */
  MARKEB_ERROR_UNSUPPORTED = 4,      /* Valid, but it cannot be done for this model or this NPU. */
  MARKEB_ERROR_OVER_BUDGET = 5,      /* No plan fits a budget. markeb_error_get_info has the least that would. */
  MARKEB_ERROR_LIMIT_EXCEEDED = 6,   /* Past one of the documented size limits. */
  MARKEB_ERROR_CANCELLED = 7,        /* The progress hook asked for it. */
  MARKEB_ERROR_OUT_OF_MEMORY = 8,
  MARKEB_ERROR_INTERNAL = 9 /* A fault in markeb. */
};

/* For NULL these give MARKEB_OK and "". The message names the cause and, where there is one, the remedy. */
MARKEB_API int32_t markeb_error_code(const markeb_error* error);
MARKEB_API const char* markeb_error_message(const markeb_error* error);
MARKEB_API void markeb_error_free(markeb_error* error);

/* The remedy as data, for a host that gives advice in its own words or offers to apply it. */
typedef struct markeb_error_info {
  size_t struct_size;
  const char* cause;  /* The message, less any advice about `option`. */
  const char* option; /* The key of the option that must change, or "". */
  int64_t given;      /* Its value, which may have come from the memory mode. */
  int64_t needed;     /* The nearest value with which this failure ends. */
} markeb_error_info;

/* Since 1.1. */
MARKEB_API markeb_error* markeb_error_get_info(const markeb_error* error, markeb_error_info* out);

/* ---- Blobs ---- */

/* The data is aligned to 16 bytes. A NUL that the size does not count follows it, so text can be used as a string.
 * For NULL these give NULL and 0. */
MARKEB_API const void* markeb_blob_data(const markeb_blob* blob);
MARKEB_API size_t markeb_blob_size(const markeb_blob* blob);
MARKEB_API void markeb_blob_free(markeb_blob* blob);

/* ---- Hooks ---- */

enum { MARKEB_LOG_DEBUG = 0, MARKEB_LOG_INFO = 1, MARKEB_LOG_WARNING = 2 };

/* A CPU operator that markeb has no kernel for. All of it is valid during the hook's call only. */
typedef struct markeb_operator_call {
  size_t struct_size;
  const char* kind; /* "SVDF", a custom operator's code, or ExecuTorch's name, such as "aten::mean.out". */
  /* A .tflite file that holds this operator alone, with its constants. Its inputs and outputs are those below. */
  const void* model;
  size_t model_size;
  const markeb_bytes* inputs;
  size_t input_count;
  const markeb_memory* outputs; /* To be filled. */
  size_t output_count;
  /* Tells one operator from another within a runner or a verify, for a host that keeps an interpreter, and its
   * state, for each. An operator whose shapes have changed counts as another. */
  int64_t instance;
  /* Since 1.1. NULL, except for an operator of a .pte file, whose `model_size` is 0. A JSON array of its arguments in
   * the order of PyTorch's schema, of which each is null, a number, a boolean, a string, a tensor or an array of those.
   * A tensor is {"input": index, "type": "float32", "shape": [...]}, and also has "output": index if it is a result. */
  const char* arguments;
} markeb_operator_call;

enum { MARKEB_OPERATOR_DONE = 0, MARKEB_OPERATOR_DECLINED = 1 };

/* Any hook may be NULL, as may the pointer to the whole struct. Hooks must not throw or jump out of the library. */
typedef struct markeb_hooks {
  size_t struct_size;
  void* user_data;
  /* `level` is a MARKEB_LOG_ value. */
  void (*log)(void* user_data, int32_t level, const char* message);
  /* Called often, with the share of `stage` that is done, from 0 to 1. Return non-zero to cancel. */
  int32_t (*progress)(void* user_data, const char* stage, double done);
  /* For running and verifying. Returns a MARKEB_OPERATOR_ value. */
  int32_t (*cpu_operator)(void* user_data, const markeb_operator_call* call);
} markeb_hooks;

/* ---- Models ---- */

enum {
  MARKEB_FORMAT_TFLITE = 0,
  MARKEB_FORMAT_TOSA = 1,
  MARKEB_FORMAT_RAW = 2, /* A compiled .npz archive. */
  MARKEB_FORMAT_PTE = 3  /* A program of ExecuTorch, whose methods are its signatures. Since 1.1. */
};

typedef struct markeb_model_info {
  size_t struct_size;
  size_t input_count;
  size_t output_count;
  int32_t format;    /* A MARKEB_FORMAT_ value. */
  int32_t compiled;  /* Non-zero if it holds Ethos-U command streams. */
  int64_t has_state; /* Since 1.1. Non-zero if an inference may leave something for the next. */
} markeb_model_info;

enum {
  MARKEB_TYPE_OTHER = 0,
  MARKEB_TYPE_INT8 = 1,
  MARKEB_TYPE_UINT8 = 2,
  MARKEB_TYPE_INT16 = 3,
  MARKEB_TYPE_UINT16 = 4,
  MARKEB_TYPE_INT32 = 5,
  MARKEB_TYPE_UINT32 = 6,
  MARKEB_TYPE_INT64 = 7,
  MARKEB_TYPE_FLOAT16 = 8,
  MARKEB_TYPE_FLOAT32 = 9,
  MARKEB_TYPE_FLOAT64 = 10,
  MARKEB_TYPE_BOOL = 11
};

/* The NPU's regions. A region's number is the index of its base address in the call to the driver. */
enum {
  MARKEB_REGION_NONE = -1, /* Not placed by the compiler. */
  MARKEB_REGION_CONSTANTS = 0,
  MARKEB_REGION_ARENA = 1,
  MARKEB_REGION_FAST = 2,   /* In the Dedicated_Sram modes. */
  MARKEB_REGION_INPUTS = 3, /* With "separate-io-regions", as is the next. */
  MARKEB_REGION_OUTPUTS = 4,
  MARKEB_REGION_PERSISTENT = 5 /* With "separate-persistent-region". Since 1.1. */
};

/* An input or an output: dense, last axis fastest, little-endian. */
typedef struct markeb_tensor_info {
  size_t struct_size;
  const char* name;
  const int64_t* shape;
  size_t rank;
  int64_t size_bytes;
  int64_t offset; /* In its region. */
  int64_t zero_point;
  double scale;      /* real = scale * (element - zero_point). 0 unless the tensor has exactly one scale. */
  int32_t type;      /* A MARKEB_TYPE_ value. */
  int32_t region;    /* A MARKEB_REGION_ value. */
  const char* alias; /* Since 1.1. Its name in the signature of a model's subgraph, or "". */
} markeb_tensor_info;

/* Reads and validates a model, whose format is told from its bytes. They are untrusted, and are copied. */
MARKEB_API markeb_error* markeb_model_load(const void* data, size_t size, markeb_model** out);
/* Makes a handle to the same model whose inputs and outputs are those of the signature `key`, in the order in which
 * "report.json" lists them. A runner made from it starts at that signature, and markeb_verify gives it the caller's
 * inputs; compiling and inspecting still take the whole model. An unknown key's error lists the keys. Since 1.1. */
MARKEB_API markeb_error* markeb_model_signature(const markeb_model* model, const char* key, markeb_model** out);
/* Makes a handle to the same model with one more output, for a runner: the variable or inner tensor `name` of its
 * subgraph. Streams show none of theirs, unless the option "keep-tensors" named them. Since 1.1. */
MARKEB_API markeb_error* markeb_model_add_output(const markeb_model* model, const char* name, markeb_model** out);
MARKEB_API void markeb_model_free(markeb_model* model);
MARKEB_API markeb_error* markeb_model_get_info(const markeb_model* model, markeb_model_info* out);
/* `index` counts the inputs and then the outputs, each in the model's order. */
MARKEB_API markeb_error* markeb_model_tensor(const markeb_model* model, size_t index, markeb_tensor_info* out);
/* Converts the content of that tensor, given as its dense bytes or as a NumPy .npy file, to `format`: "raw" or "npy".
 * The content is untrusted, and must have the tensor's type and, axes of size 1 aside, its shape. Since 1.1,
 * a .npy file of float32 or float64 holds real values, which are quantised, and there are more formats:
 *   "real"        a .npy file of the real values, as float32, if the tensor has one scale; else as "npy";
 *   "sets"        as "raw", but it takes a .npy file of N values along its first axis too, and gives one after another;
 *   "npy-batch"   the other way: from the dense bytes of N values to one array of them. So are "raw-batch" and
 *                 "real-batch". */
MARKEB_API markeb_error* markeb_model_convert_tensor(const markeb_model* model, size_t index, const void* data,
                                                     size_t size, const char* format, markeb_blob** out);

/* ---- Configuration ---- */

/* `npu` is a name such as "ethos-u55-128", or NULL for the default. Every option starts at its default. */
MARKEB_API markeb_error* markeb_config_create(const char* npu, markeb_config** out);
MARKEB_API void markeb_config_free(markeb_config* config);
/* Sets one option; markeb_describe lists them. A key is the command line's flag without its two dashes. Booleans are
 * "true" and "false", and "" restores the default. After a failure the config is unchanged. Whether options suit
 * each other is checked when the config is used. */
MARKEB_API markeb_error* markeb_config_set(markeb_config* config, const char* key, const char* value);
/* Adds the content of a Vela .ini file; `name` is for messages. Its sections replace the built-in ones of the same
 * name. With NULL for `data`, `name` must be that of the built-in file, "Arm/vela.ini", and nothing changes. */
MARKEB_API markeb_error* markeb_config_add_file(markeb_config* config, const char* name, const void* data, size_t size);
/* Makes a document about the config. `topic` is one of:
 *   "target.json"     the NPU, clock and memories that a compile would use; it fails as that compile would;
 *   "sections.json"   the names of the system configurations and memory modes in its files. */
MARKEB_API markeb_error* markeb_config_describe(const markeb_config* config, const char* topic, markeb_blob** out);

/* ---- Compiling ---- */

/* An operator that the NPU cannot run exactly is no failure: it stays on the CPU, and the report says why. The same
 * model, options and version give the same bytes on every host and with any number of threads. */
MARKEB_API markeb_error* markeb_compile(const markeb_model* model, const markeb_config* config,
                                        const markeb_hooks* hooks, markeb_program** out);
/* Compiles `count` models that take turns in one arena, each with its own config, in which "name" must differ. Their
 * state and kept tensors survive the others, and equal constants are stored once. `config` is for the whole: its
 * "name", the sections, "sram-budget", "flash-budget", "allow-over-budget", "threads", and "no-interpreter" for bare
 * output. The program has only artifacts: "report.json"; "bare.h" and "bare.c", or "micro.h" and "micro.cc"; and each
 * model's own after its C name, as in "wake/model.tflite", for markeb_verify. Since 1.1. */
MARKEB_API markeb_error* markeb_link(const markeb_model* const* models, const markeb_config* const* configs,
                                     size_t count, const markeb_config* config, const markeb_hooks* hooks,
                                     markeb_program** out);
MARKEB_API void markeb_program_free(markeb_program* program);

typedef struct markeb_program_info {
  size_t struct_size;
  size_t segment_count; /* Runs of NPU work, each with one command stream. */
  size_t input_count;
  size_t output_count;
  size_t buffer_count;
  size_t npu_operator_count; /* These two count the source model's operators. */
  size_t cpu_operator_count;
  int64_t constant_bytes; /* The sizes of regions 0 to 4. */
  int64_t arena_bytes;
  int64_t fast_bytes;
  int64_t input_region_bytes;
  int64_t output_region_bytes;
  /* Since 1.1. If not 0, the largest input arrives in bands of this size, each at that input's offset before a segment
   * of its own. */
  int64_t band_bytes;
  /* Since 1.1. If not 0, the stream with the number `segment_count` loads resident weights, and must run once first. */
  int64_t resident_bytes;
  int64_t persistent_bytes; /* Since 1.1. The size of region 5. */
} markeb_program_info;

enum {
  MARKEB_BUFFER_INPUT = 0,
  MARKEB_BUFFER_OUTPUT = 1,
  MARKEB_BUFFER_VARIABLE = 2,
  MARKEB_BUFFER_FEATURE_MAP = 3,
  MARKEB_BUFFER_RING = 4,   /* A few rows of a feature map, inside a cascade. */
  MARKEB_BUFFER_WEIGHTS = 5 /* Copied from region 0 ahead of use. */
};

enum { MARKEB_LAYOUT_NHWC = 0, MARKEB_LAYOUT_NHCWB16 = 1 };

/* One buffer of the layout. Two that are alive together share bytes only where one's rows take the place of the
 * other's consumed rows, or where weights come or go during a step. */
typedef struct markeb_buffer_info {
  size_t struct_size;
  const char* name; /* The source tensor's, or that of the nearest one. */
  int64_t offset;
  int64_t size_bytes;
  int64_t live_begin; /* It is alive in steps [live_begin, live_end) of the report's timeline. */
  int64_t live_end;
  int32_t kind;   /* A MARKEB_BUFFER_ value. */
  int32_t layout; /* A MARKEB_LAYOUT_ value. It means nothing for weights. */
  int32_t region;
  int32_t subgraph;
} markeb_buffer_info;

/* These four, "constants.bin" and the results marked * below are for firmware that calls the driver itself. If that can
 * run the whole model, they have its state in the arena, where "model.tflite" may differ (docs/runtimes.md). */
MARKEB_API markeb_error* markeb_program_get_info(const markeb_program* program, markeb_program_info* out);
/* One segment's command stream with the driver's header, as ethosu_invoke takes it. The segments of a subgraph are in
 * execution order. Copy the stream to an address that is a multiple of 16 before giving it to the hardware. */
MARKEB_API markeb_error* markeb_program_command_stream(const markeb_program* program, size_t segment,
                                                       markeb_bytes* out);
/* Where to put each input and find each output. `index` counts as for markeb_model_tensor. */
MARKEB_API markeb_error* markeb_program_tensor(const markeb_program* program, size_t index, markeb_tensor_info* out);
MARKEB_API markeb_error* markeb_program_buffer(const markeb_program* program, size_t index, markeb_buffer_info* out);

/* Makes one of the program's results. Those marked * need a model with no CPU operator and one subgraph, and those
 * marked + a TFLite source; for other models they fail with MARKEB_ERROR_UNSUPPORTED. So does the C++ for a model that
 * TFLite Micro cannot start.
 *   "model.tflite"   + the compiled model, for TFLite Micro
 *   "model.npz"      * the same in Vela's raw format, for ExecuTorch
 *   "constants.bin"    the content of region 0
 *   "report.json"      memory, estimated cycles, and what stayed on the CPU and why (docs/report.md)
 *   "report.html"      the same as one self-contained page
 *   "summary.csv"      Vela's summary
 *   "layers.csv"       estimated cycles for each source operator
 *   "debug.xml"        Vela's debug database: the source operator of each command
 *   "commands.txt"     the streams, disassembled
 *   "micro.h"        + C++ for TFLite Micro: sizes, tensors and an op resolver
 *   "micro.cc"       + the model as an array; it includes "<name>_micro.h", after the option "name"
 *   "bare.h"         * C for Arm's core driver, without an interpreter
 *   "bare.c"         * it includes "<name>_bare.h"
 * Since 1.1, self-tests for those two (docs/bring-up.md). Making a source runs the model, which can take seconds.
 *   "micro_selftest.h"   +
 *   "micro_selftest.cc"  + it includes "<name>_micro_selftest.h"
 *   "bare_selftest.h"    *
 *   "bare_selftest.c"    * it includes "<name>_bare_selftest.h" */
MARKEB_API markeb_error* markeb_program_artifact(const markeb_program* program, const char* name, markeb_blob** out);

/* ---- Reading, running and verifying compiled models, from any compiler ---- */

/* Describes a model. `topic` is "report.json" (docs/report.md), "commands.txt" or, since 1.1, "report.html". The
 * file names its NPU; `config`, which may be NULL, gives the memory system for the cycle estimate, in place of the one
 * that markeb's files record. */
MARKEB_API markeb_error* markeb_inspect(const markeb_model* model, const markeb_config* config, const char* topic,
                                        const markeb_hooks* hooks, markeb_blob** out);

/* Prepares to run a model, compiled or not: streams in the simulator, CPU operators in markeb's reference kernels or
 * else through the cpu_operator hook. `config` may be NULL. */
MARKEB_API markeb_error* markeb_runner_create(const markeb_model* model, const markeb_config* config,
                                              markeb_runner** out);
MARKEB_API void markeb_runner_free(markeb_runner* runner);
/* Makes later runs go through the signature `key`, whose tensors markeb_model_signature describes. Variables keep
 * their values, so one signature can set up the state that another uses. Since 1.1. */
MARKEB_API markeb_error* markeb_runner_select(markeb_runner* runner, const char* key);
/* Runs one inference. Give every input and output, each of exactly its tensor's size; or, since 1.1, no outputs (NULL
 * and 0), and call markeb_runner_output. Variables keep their values from one call to the next; after a failure they
 * are undefined. */
MARKEB_API markeb_error* markeb_runner_run(markeb_runner* runner, const markeb_bytes* inputs, size_t input_count,
                                           const markeb_memory* outputs, size_t output_count,
                                           const markeb_hooks* hooks);
/* Gives an output of the last run, counted from 0, in `format`: "raw", "npy" or "real". It has the shape that the run
 * gave it, which differs from the file's where values decide it. Since 1.1. */
MARKEB_API markeb_error* markeb_runner_output(const markeb_runner* runner, size_t index, const char* format,
                                              markeb_blob** out);

enum {
  MARKEB_VERDICT_EXACT = 0,    /* Outputs and inner layers agree bit for bit, and no stream has a hazard. */
  MARKEB_VERDICT_WRONG = 1,    /* They differ, or there is a hazard. */
  MARKEB_VERDICT_UNCHECKED = 2 /* No fault was found, but a wrong layer could have gone unseen. */
};

/* Runs both models on the same inputs and compares them, layer by layer. `inputs` is NULL, or holds any number of sets,
 * one after another, each with a tensor for every input of `original`. Made-up sets follow, as the options "runs",
 * "max-runs" and "seed" say. A finding is no error: it sets `*verdict` to a MARKEB_VERDICT_ value, and `*report` to
 * JSON with the details (docs/report.md). `config` and `report` may be NULL. */
MARKEB_API markeb_error* markeb_verify(const markeb_model* original, const markeb_model* compiled,
                                       const markeb_config* config, const markeb_bytes* inputs, size_t input_count,
                                       const markeb_hooks* hooks, int32_t* verdict, markeb_blob** report);

/* Does what the driver and the NPU would: runs one command stream, with its driver header, on the caller's memory.
 * `regions` holds up to eight, by number; region 0 is only read. A hazard or an access outside them is an error. */
MARKEB_API markeb_error* markeb_simulate(const void* stream, size_t size, const markeb_memory* regions,
                                         size_t region_count, const markeb_hooks* hooks);

/* ---- The NPU as a device, for emulators (docs/emulator.md) ---- */

enum { MARKEB_DEVICE_REGISTER_BYTES = 0x2000 };

/* The device calls these only from markeb_device_write. Like hooks, they must not throw or jump out of the library. */
typedef struct markeb_device_host {
  size_t struct_size;
  void* user_data;
  /* The NPU's bus. Return non-zero unless it can reach all of those bytes. Bytes in the gaps of a strided result are
   * read, and written back unchanged. These two must not use the device. */
  int32_t (*read)(void* user_data, uint64_t address, void* data, size_t size);
  int32_t (*write)(void* user_data, uint64_t address, const void* data, size_t size);
  /* The interrupt line has changed to `level`, 1 or 0. It may be NULL. It may read and write registers, as a driver's
   * handler does, but must not free the device. */
  void (*interrupt)(void* user_data, int32_t level);
} markeb_device_host;

/* Makes the NPU that `config` names, as after a reset. The system and memory mode set its cycles. Since 1.1. */
MARKEB_API markeb_error* markeb_device_create(const markeb_config* config, const markeb_device_host* host,
                                              markeb_device** out);
/* It calls nothing of the host's. Since 1.1. */
MARKEB_API void markeb_device_free(markeb_device* device);
/* Registers have 32 bits, at offsets that are multiples of 4. Since 1.1. */
MARKEB_API markeb_error* markeb_device_read(const markeb_device* device, uint32_t offset, uint32_t* out);
/* A write that starts a job returns when that has ended and has raised the interrupt. A fault of the firmware's is no
 * error: it is logged as a warning, and shows in STATUS if it stops the job. After an error the job has not started.
 * Since 1.1. */
MARKEB_API markeb_error* markeb_device_write(markeb_device* device, uint32_t offset, uint32_t value,
                                             const markeb_hooks* hooks);
/* `topic` is "job.json": the last job's cycles, memory and problems (docs/report.md). Since 1.1. */
MARKEB_API markeb_error* markeb_device_describe(const markeb_device* device, const char* topic, markeb_blob** out);

#ifdef __cplusplus
}
#endif

#endif /* MARKEB_MARKEB_H_ */
