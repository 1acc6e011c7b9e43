/* tile.h - Compiles and runs Tile programs. See docs/embedding.md.
 *
 * A function that can fail returns null, or an error that the caller releases; it sets its results
 * only on success. Every handle starts with one reference. Any thread may call any function. */
#ifndef TILE_TILE_H
#define TILE_TILE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TILE_API __attribute__((visibility("default")))

/* Handles */

typedef struct TileError TileError;
typedef struct TileText TileText;
typedef struct TileDevice TileDevice;
typedef struct TileStream TileStream;
typedef struct TileGraph TileGraph;
typedef struct TileBuffer TileBuffer;
typedef struct TileSafetensors TileSafetensors;
typedef struct TileModule TileModule;
typedef struct TileEntry TileEntry;
typedef struct TilePlan TilePlan;
typedef struct TileTuning TileTuning;
struct CUstream_st; /* What `CUstream` and `cudaStream_t` point to. */

/* These take any handle, or null. A handle keeps alive all that it needs. */
TILE_API void tile_retain(const void *handle);
TILE_API void tile_release(const void *handle);

/* The release, such as "0.1.0". */
TILE_API const char *tile_version(void);

typedef enum TileErrorCode {
  TILE_ERROR_PROGRAM = 1,   /* The source or the module is wrong. */
  TILE_ERROR_ARGUMENT = 2,  /* An argument, parameter or option is wrong. */
  TILE_ERROR_IO = 3,        /* A file cannot be read. */
  TILE_ERROR_NO_DEVICE = 4, /* There is no driver, or no such GPU. */
  TILE_ERROR_DEVICE = 5,    /* The driver failed, or the simulator found a fault. */
  TILE_ERROR_INTERNAL = 6   /* A bug in Tile, or no memory on the host. */
} TileErrorCode;

/* Strings are UTF-8, and live as long as the handle that gave them. */
TILE_API TileErrorCode tile_error_code(const TileError *error);
TILE_API const char *tile_error_message(const TileError *error);
TILE_API const char *tile_text_data(const TileText *text);

/* Until it is set again, or to null, this thread calls `check` very often while it compiles, tunes,
 * simulates or interprets. Once that gives nonzero, all such work fails with `TILE_ERROR_DEVICE`.
 * `check` must not call the library. */
TILE_API void tile_set_interrupt_check(int32_t (*check)(void *context), void *context);

/* Until it is set again, or to null, what this thread's launches `print` goes to `write`, and not
 * to standard output. `write` must not call the library. On a GPU, a kernel that prints is then
 * waited for, and meanwhile all of the process's standard output goes to `write`. A graph is not
 * affected. */
TILE_API void tile_set_print_handler(void (*write)(void *context, const char *text, size_t bytes),
                                     void *context);

/* Values */

typedef enum TileTypeCode {
  TILE_TYPE_INT = 0,
  TILE_TYPE_UINT = 1,
  TILE_TYPE_FLOAT = 2,
  TILE_TYPE_BFLOAT = 4,
  TILE_TYPE_BOOL = 6,
  TILE_TYPE_F8E4M3 = 10,
  TILE_TYPE_F8E5M2 = 12
} TileTypeCode;

/* Laid out as DLPack's `DLDataType`: bf16 is {TILE_TYPE_BFLOAT, 16, 1}. */
typedef struct TileType {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
} TileType;

/* A view, laid out as DLPack's `DLTensor`. */
typedef struct TileTensor {
  void *data;
  int32_t deviceType, deviceId; /* DLPack's, or zeros. */
  int32_t rank;
  TileType type;
  const int64_t *shape;
  const int64_t *strides; /* In elements; null for row-major. */
  uint64_t byteOffset;
} TileTensor;

typedef enum TileValueKind {
  TILE_VALUE_NONE = 0, /* An argument that is left out, or `None`. */
  TILE_VALUE_BOOL = 1, /* In `as.integer`. */
  TILE_VALUE_INT = 2,
  TILE_VALUE_UINT = 3,
  TILE_VALUE_FLOAT = 4,
  TILE_VALUE_TYPE = 5,
  TILE_VALUE_TENSOR = 6
} TileValueKind;

/* An argument, or the value of a compile-time parameter or a hint. */
typedef struct TileValue {
  TileValueKind kind;
  union {
    int64_t integer;
    uint64_t natural;
    double real;
    TileType type;
    const TileTensor *tensor;
  } as;
} TileValue;

typedef struct TileSetting {
  const char *name;
  TileValue value;
} TileSetting;

/* Devices */

/* `name` is "cuda", "cuda:N", "sim", "interp", or "auto" for the first GPU or else "sim".
 * The simulator is a Hopper; "sim:sm_86" and so on simulate the GPU of another target. */
TILE_API TileError *tile_device_open(const char *name, TileDevice **device);
/* "cuda:N", "sim" or "interp". */
TILE_API const char *tile_device_name(const TileDevice *device);
/* For people: the GPU's model, or why "auto" did not choose a GPU. */
TILE_API const char *tile_device_description(const TileDevice *device);
/* The name of counter `index` and its value for the last call, or null past the last counter.
 * Only the simulator has counters. */
TILE_API const char *tile_device_counter(const TileDevice *device, size_t index, uint64_t *value);
/* Of a GPU: "major" and "minor" (its compute capability), "multiprocessors", "clock_khz",
 * "memory_clock_khz" (both at their highest), "memory_bus_bits" or "l2_bytes". */
TILE_API TileError *tile_device_property(const TileDevice *device, const char *name,
                                         int64_t *value);

TILE_API TileError *tile_stream_create(TileDevice *device, TileStream **stream);
/* What the launching functions take; null except on a GPU. */
TILE_API struct CUstream_st *tile_stream_native(const TileStream *stream);
TILE_API TileError *tile_stream_wait(TileStream *stream);
/* Stopping waits, and gives the time that the stream took since the start. */
TILE_API TileError *tile_stream_start_timer(TileStream *stream);
TILE_API TileError *tile_stream_stop_timer(TileStream *stream, double *milliseconds);

/* Between these two, on one thread, what is launched on a GPU's stream goes into a CUDA graph and
 * does not run. The caller keeps the graph's entries, plans and memory alive. */
TILE_API TileError *tile_stream_begin_capture(TileStream *stream);
TILE_API TileError *tile_stream_end_capture(TileStream *stream, TileGraph **graph);
TILE_API TileError *tile_graph_launch(TileGraph *graph, struct CUstream_st *stream);

/* A buffer starts on 256 bytes. A copy waits for the work on every stream of its device, so it
 * fails while one is being captured. Once the GPU is reset, copies fail and the data is null. */
TILE_API TileError *tile_buffer_create(TileDevice *device, size_t bytes, TileBuffer **buffer);
/* One that just holds a row-major tensor of `rank` axes. */
TILE_API TileError *tile_buffer_create_for(TileDevice *device, TileType type, const int64_t *shape,
                                           size_t rank, TileBuffer **buffer);
TILE_API void *tile_buffer_data(const TileBuffer *buffer);
TILE_API size_t tile_buffer_bytes(const TileBuffer *buffer);
TILE_API TileError *tile_buffer_write(TileBuffer *buffer, size_t offset, const void *from,
                                      size_t bytes);
TILE_API TileError *tile_buffer_read(const TileBuffer *buffer, size_t offset, void *to,
                                     size_t bytes);

/* Weights */

/* `path` is a .safetensors file; or the .index.json of several; or a folder that has
 * model.safetensors or model.safetensors.index.json. Only headers are read, and files stay open. */
TILE_API TileError *tile_safetensors_open(const char *path, TileSafetensors **file);
/* The name of tensor `index`, in sorted order, or null past the last. */
TILE_API const char *tile_safetensors_name(const TileSafetensors *file, size_t index);
/* The key of item `index` of the metadata, and its value; or null past the last. */
TILE_API const char *tile_safetensors_metadata(const TileSafetensors *file, size_t index,
                                               const char **value);
/* A tensor's type and shape, with no data. The shape lives as long as `file`. */
TILE_API TileError *tile_safetensors_describe(const TileSafetensors *file, const char *name,
                                              TileTensor *tensor);
/* Copies a tensor's elements into `buffer`, from byte `offset` on. `type` is zeros for the stored
 * type. Floats may become any other floats, and round as in the language. */
TILE_API TileError *tile_safetensors_load(const TileSafetensors *file, const char *name,
                                          TileType type, TileBuffer *buffer, size_t offset);
/* Likewise, into the host's memory, of which they must take exactly `bytes`. */
TILE_API TileError *tile_safetensors_read(const TileSafetensors *file, const char *name,
                                          TileType type, void *to, size_t bytes);

/* Modules */

/* Zero it, and set `size` to `sizeof(TileOptions)`. Null means the defaults. */
typedef struct TileOptions {
  size_t size;
  const TileSetting *definitions; /* `-D`: each applies to every entry that has the name. */
  size_t numDefinitions;
  const TileSetting *hints;
  size_t numHints;
  const char *const *includeFolders; /* `-I`: searched after the importing file's folder. */
  size_t numIncludeFolders;
  const char *arch; /* Such as "sm_80" or "sm_90a,sm_80"; null for what suits each device. */
  int32_t precise;
  int32_t debug;
  /* Called with each warning, on the thread that compiles, for as long as the module or any of its
   * entries lives. It must not use them. */
  void (*warn)(void *context, const char *message);
  void *warnContext;
  /* `--grad`: 1 adds NAME_forward and NAME_backward for each func. 2 also adds NAME_gradient and
   * its own pair, and so on. */
  int32_t grad;
  int32_t deterministic;
  const char *const *wrt; /* `--wrt`: each is ARGUMENT or FUNC.ARGUMENT; none means all. */
  size_t numWrt;
} TileOptions;

/* The file or the text is Tile source, or a module that `tilec` wrote. Messages call it `name`. */
TILE_API TileError *tile_module_open(const char *path, const TileOptions *options,
                                     TileModule **module);
TILE_API TileError *tile_module_from_source(const char *text, size_t bytes, const char *name,
                                            const TileOptions *options, TileModule **module);
/* Opens what `module` was opened from again, without reading any file. Of `options`, it takes only
 * the definitions, `grad`, `deterministic`, `wrt` and `warn`. */
TILE_API TileError *tile_module_derive(const TileModule *module, const TileOptions *options,
                                       TileModule **derived);
/* The name of entry `index`, or null past the last. */
TILE_API const char *tile_module_entry_name(const TileModule *module, size_t index);
/* Compiles `entry`, which may be several names with commas between them, or every entry if it is
 * null, as far as `stage`. "ptx" gives a module; the other stages of `tilec --emit`, and their
 * text, may change between releases, as may the text of `tilec explain`, which is the stage
 * "explain". "explain-json" is its JSON. */
TILE_API TileError *tile_module_emit(TileModule *module, const char *entry, const char *stage,
                                     TileText **text);
/* `name` may be null if there is one entry. `definitions` override the module's. */
TILE_API TileError *tile_module_entry(TileModule *module, const char *name,
                                      const TileSetting *definitions, size_t numDefinitions,
                                      TileEntry **entry);

typedef struct TileSource {
  const char *name; /* Its path. */
  const char *text;
  size_t bytes;
} TileSource;

/* For `tilec lsp`: the mistakes in the first source, and what its names mean, as JSON that may
 * change between releases. The others stand in for the files that it imports. Of `options`, it
 * takes only the definitions and the folders. */
TILE_API TileError *tile_inspect(const TileSource *sources, size_t count,
                                 const TileOptions *options, TileText **json);

/* Entries. Arguments go by position, and those past `count` are left out. */

typedef enum TileRole {
  TILE_ROLE_SCALAR = 0,
  TILE_ROLE_IN = 1,
  TILE_ROLE_OUT = 2,
  TILE_ROLE_INOUT = 3
} TileRole;

typedef struct TileArgumentInfo {
  const char *name;
  TileRole role;
  int32_t rank;       /* -1 if the source says `T[..., N]`; see `tile_entry_infer_rank`. */
  int32_t typeIsOpen; /* The tensor that is passed may set the element type. */
  int32_t isResult;   /* A `func` returns it. Results come last, and are passed as `out` tensors. */
} TileArgumentInfo;

/* Argument `index`, or null past the last. It lives as long as the entry. */
TILE_API const TileArgumentInfo *tile_entry_argument(const TileEntry *entry, size_t index);
/* The type that argument `index` must have, given the others; and unless `shape` is null, its
 * `rank` extents. Any argument that they do not depend on may be left out, a tensor's type may be
 * left as zeros, and no data is read. */
TILE_API TileError *tile_entry_infer(TileEntry *entry, const TileValue *arguments, size_t count,
                                     size_t index, TileType *type, int64_t *shape);
/* Likewise, how many axes it must have. */
TILE_API TileError *tile_entry_infer_rank(TileEntry *entry, const TileValue *arguments,
                                          size_t count, size_t index, int32_t *rank);
/* As `tile_module_emit`, but open parameters, the sizes that a func is planned for, and the
 * strides and alignment of the fast variant, are those of the `examples`. Any may be left out, or
 * have zeros for its type, and no data is read. */
TILE_API TileError *tile_entry_emit(TileEntry *entry, const char *stage, const TileValue *examples,
                                    size_t count, TileText **text);
/* Checks the arguments, and compiles and loads code for their types and facts, or remembers it. */
TILE_API TileError *tile_entry_prepare(TileEntry *entry, TileDevice *device,
                                       const TileValue *arguments, size_t count, TilePlan **plan);
/* Prepares and launches, with a workspace from the stream-ordered pool. A null `device` is the GPU
 * of `stream`. */
TILE_API TileError *tile_entry_call(TileEntry *entry, TileDevice *device,
                                    struct CUstream_st *stream, const TileValue *arguments,
                                    size_t count);

/* One of the candidates that `@tune` lists. The defaults have no settings. */
typedef struct TileTrial {
  const TileSetting *definitions;
  size_t numDefinitions;
  const TileSetting *hints;
  size_t numHints;
  double milliseconds;
  const char *skipped; /* Why it has no time, or null. */
} TileTrial;

/* Compiles, checks and times what `@tune` lists, or else a func's best few schedules, and writes
 * none of the arguments. Later calls and plans for this model of GPU and these sizes use the
 * fastest. It waits as a buffer's copy does. */
TILE_API TileError *tile_entry_tune(TileEntry *entry, TileDevice *device,
                                    const TileValue *arguments, size_t count, TileTuning **tuning);
/* Trial `index`, the fastest first, or null past the last. It lives as long as `tuning`. */
TILE_API const TileTrial *tile_tuning_trial(const TileTuning *tuning, size_t index);

/* What `tilec bench` prints for this call, which may change between releases. It writes none of the
 * arguments, and waits as a buffer's copy does. */
TILE_API TileError *tile_entry_bench(TileEntry *entry, TileDevice *device,
                                     const TileValue *arguments, size_t count, TileText **text);

/* How much device memory a launch needs as `workspace`, which starts on 16 bytes, or may be null if
 * that is 0. Launches that may run at the same time each need their own. */
TILE_API size_t tile_plan_workspace_bytes(const TilePlan *plan);
/* Fails unless a stream of `device` may launch the plan. */
TILE_API TileError *tile_plan_check_device(const TilePlan *plan, const TileDevice *device);
/* Never compiles, allocates on the device or waits for a GPU. Fails if the plan's facts differ, or
 * if the arguments need more workspace than those that it was prepared for. */
TILE_API TileError *tile_plan_launch(TilePlan *plan, struct CUstream_st *stream, void *workspace,
                                     const TileValue *arguments, size_t count);

#ifdef __cplusplus
}
#endif

#endif
