// tile.hpp - A header-only C++17 wrapper over tile.h. See docs/embedding.md.
//
// Only `Result::value()` throws. Copies of a handle share one object.
#pragma once

#include <tile/tile.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace tile {

/// Owns one reference to an object of tile.h.
template <typename T>
class Handle {
public:
  /// Takes over the caller's reference.
  explicit Handle(T *pointer) noexcept : pointer(pointer) {}
  Handle(const Handle &other) noexcept : pointer(other.pointer) { tile_retain(pointer); }
  Handle(Handle &&other) noexcept : pointer(std::exchange(other.pointer, nullptr)) {}
  Handle &operator=(Handle other) noexcept {
    std::swap(pointer, other.pointer);
    return *this;
  }
  ~Handle() { tile_release(pointer); }

  T *get() const noexcept { return pointer; }

private:
  T *pointer;
};

class Error : public std::exception, public Handle<TileError> {
public:
  using Handle::Handle;
  TileErrorCode code() const { return tile_error_code(get()); }
  std::string message() const { return what(); }
  const char *what() const noexcept override { return tile_error_message(get()); }
};

template <typename T>
class Result;

/// Success, or an error.
template <>
class [[nodiscard]] Result<void> {
public:
  /// Takes over what a function of tile.h returned.
  explicit Result(TileError *error = nullptr) : failure(error) {}
  Result(Error error) : failure(std::move(error)) {}

  explicit operator bool() const { return !failure.get(); }
  const Error &error() const { return failure; }
  /// Throws the error if there is one; without exceptions, aborts.
  void value() const {
    if (failure.get())
#ifdef __cpp_exceptions
      throw Error(failure);
#else
      std::abort();
#endif
  }

private:
  Error failure;
};

/// A value, or an error.
template <typename T>
class [[nodiscard]] Result {
public:
  Result(T value) : item(std::move(value)) {}
  Result(Error error) : status(std::move(error)) {}

  explicit operator bool() const { return bool(status); }
  const Error &error() const { return status.error(); }
  const T &operator*() const { return *item; }
  const T *operator->() const { return &*item; }
  const T &value() const & { return status.value(), *item; }
  T value() && { return status.value(), std::move(*item); }

private:
  Result<void> status;
  std::optional<T> item;
};

using Type = TileType;
inline constexpr Type boolean{TILE_TYPE_BOOL, 8, 1}, i8{TILE_TYPE_INT, 8, 1},
    i16{TILE_TYPE_INT, 16, 1}, i32{TILE_TYPE_INT, 32, 1}, i64{TILE_TYPE_INT, 64, 1},
    u8{TILE_TYPE_UINT, 8, 1}, u16{TILE_TYPE_UINT, 16, 1}, u32{TILE_TYPE_UINT, 32, 1},
    u64{TILE_TYPE_UINT, 64, 1}, f8e4m3{TILE_TYPE_F8E4M3, 8, 1}, f8e5m2{TILE_TYPE_F8E5M2, 8, 1},
    f16{TILE_TYPE_FLOAT, 16, 1}, bf16{TILE_TYPE_BFLOAT, 16, 1}, f32{TILE_TYPE_FLOAT, 32, 1},
    f64{TILE_TYPE_FLOAT, 64, 1};

/// A view of memory that something else owns. Strides count elements, and default to row-major.
struct Tensor {
  Tensor(const void *data, Type type, std::vector<std::int64_t> shape,
         std::vector<std::int64_t> strides = {})
      : data(const_cast<void *>(data)), type(type), shape(std::move(shape)),
        strides(std::move(strides)) {}

  /// Valid as long as this object is, unchanged.
  TileTensor view() const {
    TileTensor result{};
    result.data = data;
    result.type = type;
    result.shape = shape.data();
    result.strides = strides.empty() ? nullptr : strides.data();
    // The library refuses a negative rank.
    bool matched = strides.empty() || strides.size() == shape.size();
    result.rank = matched ? static_cast<std::int32_t>(shape.size()) : -1;
    return result;
  }

  void *data;
  Type type;
  std::vector<std::int64_t> shape, strides;
};

/// An argument, or the value of a compile-time parameter. It copies a `Tensor`, but only refers
/// to the shape and strides of a `TileTensor`. `std::nullopt` leaves an argument out.
class Value {
public:
  Value(std::nullopt_t = std::nullopt) {}
  template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T>>>
  Value(T number) {
    if constexpr (std::is_floating_point_v<T>) {
      value.kind = TILE_VALUE_FLOAT;
      value.as.real = number;
    } else {
      value.kind = std::is_same_v<T, bool> ? TILE_VALUE_BOOL
                   : std::is_signed_v<T>   ? TILE_VALUE_INT
                                           : TILE_VALUE_UINT;
      value.as.integer = static_cast<std::int64_t>(number);
    }
  }
  Value(Type type) {
    value.kind = TILE_VALUE_TYPE;
    value.as.type = type;
  }
  explicit Value(const TileSetting &setting) : value(setting.value) {}
  Value(const TileTensor &tensor) : view(tensor) { value.kind = TILE_VALUE_TENSOR; }
  Value(Tensor given) : Value(given.view()) {
    // Moving a vector leaves its items where they are.
    kept = std::make_shared<Tensor>(std::move(given));
  }

  /// Valid as long as this object is.
  TileValue get() const {
    TileValue result = value;
    if (result.kind == TILE_VALUE_TENSOR)
      result.as.tensor = &view;
    return result;
  }

private:
  TileValue value{};
  TileTensor view{};
  std::shared_ptr<const Tensor> kept;
};

using Settings = std::map<std::string, Value>;
/// Arguments whose number is known only at run time; any call takes this in place of its list.
using Arguments = std::vector<Value>;

namespace detail {

/// Calls `function` of tile.h, whose last parameter receives a handle, and wraps that as a `T`.
template <typename T, typename Function, typename... Inputs>
Result<T> create(Function function, Inputs... inputs) {
  decltype(std::declval<T>().get()) handle = nullptr;
  if (TileError *error = function(inputs..., &handle))
    return Error(error);
  return T(handle);
}

inline std::vector<TileSetting> lower(const Settings &settings) {
  std::vector<TileSetting> result;
  for (const auto &[name, value] : settings)
    result.push_back({name.c_str(), value.get()});
  return result;
}

inline Settings raise(const TileSetting *settings, std::size_t count) {
  Settings result;
  for (std::size_t i = 0; i < count; ++i)
    result.emplace(settings[i].name, Value(settings[i]));
  return result;
}

/// A value that copies no tensor.
template <typename T>
Value borrow(const T &argument) {
  if constexpr (std::is_base_of_v<Tensor, T>)
    return Value(argument.view());
  else
    return Value(argument);
}

/// Calls `use` with the arguments as tile.h takes them.
template <typename Use>
auto withArguments(Use use, const Arguments &arguments) {
  std::vector<TileValue> values;
  values.reserve(arguments.size());
  for (const Value &argument : arguments)
    values.push_back(argument.get());
  return use(values.data(), values.size());
}
template <typename Use, typename... Each>
auto withArguments(Use use, const Each &...each) {
  return use(std::array<TileValue, sizeof...(Each)>{borrow(each).get()...}.data(), sizeof...(Each));
}

inline Arguments collect(const Arguments &arguments) { return arguments; }
template <typename... Each>
Arguments collect(const Each &...each) {
  return Arguments{Value(each)...};
}

} // namespace detail

class Device : public Handle<TileDevice> {
public:
  using Handle::Handle;
  static Result<Device> open(const std::string &name = "auto") {
    return detail::create<Device>(tile_device_open, name.c_str());
  }

  std::string name() const { return tile_device_name(get()); }
  std::string description() const { return tile_device_description(get()); }
  /// As `tile_device_property`.
  Result<std::int64_t> property(const std::string &name) const {
    std::int64_t value = 0;
    if (TileError *error = tile_device_property(get(), name.c_str(), &value))
      return Error(error);
    return value;
  }
  /// What the last call did, on the simulator.
  std::map<std::string, std::uint64_t> counters() const {
    std::map<std::string, std::uint64_t> result;
    std::uint64_t value = 0;
    for (std::size_t i = 0; const char *counter = tile_device_counter(get(), i, &value); ++i)
      result[counter] = value;
    return result;
  }
};

class Graph;

class Stream : public Handle<TileStream> {
public:
  static Result<Stream> create(const Device &device) {
    TileStream *handle = nullptr;
    if (TileError *error = tile_stream_create(device.get(), &handle))
      return Error(error);
    return Stream(handle, device);
  }

  const Device &device() const { return owner; }
  CUstream_st *native() const { return tile_stream_native(get()); }
  Result<void> wait() const { return Result<void>(tile_stream_wait(get())); }
  /// The milliseconds that the stream takes over what `work` launches; `work` gives a `Result`.
  template <typename Work>
  Result<double> time(Work work) const {
    double milliseconds = 0;
    if (TileError *error = tile_stream_start_timer(get()))
      return Error(error);
    if (auto done = work(); !done)
      return done.error();
    if (TileError *error = tile_stream_stop_timer(get(), &milliseconds))
      return Error(error);
    return milliseconds;
  }
  /// What `work` launches on this stream, without running it; `work` gives a `Result<void>`.
  template <typename Work>
  Result<Graph> capture(Work work) const;

private:
  Stream(TileStream *handle, Device device) : Handle(handle), owner(std::move(device)) {}
  Device owner;
};

/// Where a launch goes: a `Stream`, or the caller's own `CUstream` or `cudaStream_t`.
struct StreamRef {
  StreamRef(const Stream &stream) : device(stream.device().get()), native(stream.native()) {}
  StreamRef(CUstream_st *native) : native(native) {}

  TileDevice *device = nullptr;
  CUstream_st *native;
};

/// A CUDA graph. It keeps the work alive, and on other devices calls that on each launch.
class Graph : public Handle<TileGraph> {
public:
  using Handle::Handle;
  Result<void> launch(StreamRef stream) const {
    return work && !get() ? work() : Result<void>(tile_graph_launch(get(), stream.native));
  }

private:
  friend class Stream;
  std::function<Result<void>()> work;
};

template <typename Work>
Result<Graph> Stream::capture(Work work) const {
  if (!native()) {
    Graph graph(nullptr);
    graph.work = std::move(work);
    return graph;
  }
  if (TileError *error = tile_stream_begin_capture(get()))
    return Error(error);
  // The capture ends even if `work` throws.
  auto end = [](TileStream *stream) {
    return detail::create<Graph>(tile_stream_end_capture, stream);
  };
  auto abandon = [end](TileStream *stream) { static_cast<void>(end(stream)); };
  std::unique_ptr<TileStream, decltype(abandon)> open(get(), abandon);
  if (Result<void> done = work(); !done)
    return done.error();
  Result<Graph> made = end(open.release());
  if (!made)
    return made;
  Graph graph = *made;
  graph.work = std::move(work);
  return graph;
}

class Buffer : public Handle<TileBuffer> {
public:
  using Handle::Handle;
  static Result<Buffer> create(const Device &device, std::size_t bytes) {
    return detail::create<Buffer>(tile_buffer_create, device.get(), bytes);
  }

  void *data() const { return tile_buffer_data(get()); }
  std::size_t bytes() const { return tile_buffer_bytes(get()); }
  Result<void> write(const void *from, std::size_t bytes, std::size_t offset = 0) const {
    return Result<void>(tile_buffer_write(get(), offset, from, bytes));
  }
  Result<void> read(void *to, std::size_t bytes, std::size_t offset = 0) const {
    return Result<void>(tile_buffer_read(get(), offset, to, bytes));
  }
};

/// A row-major tensor, and the buffer that holds it.
struct Array : Tensor {
  Array(Tensor tensor, Buffer memory) : Tensor(std::move(tensor)), buffer(std::move(memory)) {
    data = buffer.data();
  }
  /// Its elements start unspecified.
  static Result<Array> create(const Device &device, Type type, std::vector<std::int64_t> shape) {
    Result<Buffer> memory = detail::create<Buffer>(tile_buffer_create_for, device.get(), type,
                                                   shape.data(), shape.size());
    if (!memory)
      return memory.error();
    return Array(Tensor(nullptr, type, std::move(shape)), *memory);
  }

  Buffer buffer;
};

/// The tensors of a file, of an index of several files, or of a model's folder. Where a function
/// takes a type, floats may become any other floats, and `Type{}` is the stored type.
class Safetensors : public Handle<TileSafetensors> {
public:
  using Handle::Handle;
  static Result<Safetensors> open(const std::string &path) {
    return detail::create<Safetensors>(tile_safetensors_open, path.c_str());
  }

  /// Sorted.
  std::vector<std::string> names() const {
    std::vector<std::string> result;
    while (const char *name = tile_safetensors_name(get(), result.size()))
      result.emplace_back(name);
    return result;
  }
  std::map<std::string, std::string> metadata() const {
    std::map<std::string, std::string> result;
    const char *value = nullptr;
    for (std::size_t i = 0; const char *key = tile_safetensors_metadata(get(), i, &value); ++i)
      result[key] = value;
    return result;
  }
  /// The stored type and shape, with no data.
  Result<Tensor> describe(const std::string &name) const {
    TileTensor found{};
    if (TileError *error = tile_safetensors_describe(get(), name.c_str(), &found))
      return Error(error);
    return Tensor(nullptr, found.type, {found.shape, found.shape + found.rank});
  }

  Result<Array> load(const Device &device, const std::string &name, Type type = {}) const {
    Result<Tensor> stored = describe(name);
    if (!stored)
      return stored.error();
    Result<Array> array = Array::create(device, type.bits ? type : stored->type, stored->shape);
    if (!array)
      return array;
    Result<void> done = loadInto(array->buffer, 0, name, type);
    return done ? array : done.error();
  }
  /// From byte `offset` on, so that several tensors can be joined or stacked.
  Result<void> loadInto(const Buffer &buffer, std::size_t offset, const std::string &name,
                        Type type = {}) const {
    return Result<void>(tile_safetensors_load(get(), name.c_str(), type, buffer.get(), offset));
  }
  /// Into the host's memory, of which the elements must take exactly `bytes`.
  Result<void> read(void *to, std::size_t bytes, const std::string &name, Type type = {}) const {
    return Result<void>(tile_safetensors_read(get(), name.c_str(), type, to, bytes));
  }
};

class Plan : public Handle<TilePlan> {
public:
  using Handle::Handle;
  std::size_t workspaceBytes() const { return tile_plan_workspace_bytes(get()); }

  template <typename... Each>
  Result<void> launch(StreamRef stream, void *workspace, const Each &...arguments) const {
    if (TileError *error = stream.device ? tile_plan_check_device(get(), stream.device) : nullptr)
      return Error(error);
    auto use = [&](const TileValue *values, std::size_t count) {
      return Result<void>(tile_plan_launch(get(), stream.native, workspace, values, count));
    };
    return detail::withArguments(use, arguments...);
  }
};

/// As `TileTrial`. The settings suit `Options`.
struct Trial {
  Settings definitions, hints;
  double milliseconds = 0;
  std::string skipped;
};

class Entry : public Handle<TileEntry> {
public:
  using Handle::Handle;

  template <typename... Each>
  Result<void> operator()(StreamRef stream, const Each &...arguments) const {
    auto use = [&](const TileValue *values, std::size_t count) {
      return Result<void>(tile_entry_call(get(), stream.device, stream.native, values, count));
    };
    return detail::withArguments(use, arguments...);
  }

  /// Calls the entry with a new array for each `out` that is left out, as a func's results may be,
  /// and gives those in order. They are filled once the stream has done its work.
  template <typename... Each>
  Result<std::vector<Array>> run(const Stream &stream, const Each &...given) const {
    Arguments all = detail::collect(given...);
    std::vector<Array> made;
    for (std::size_t i = 0; const TileArgumentInfo *info = tile_entry_argument(get(), i); ++i) {
      if (i == all.size())
        all.emplace_back();
      if (info->role != TILE_ROLE_OUT || all[i].get().kind != TILE_VALUE_NONE)
        continue;
      Result<Tensor> tensor = inferTensor(i, all);
      if (!tensor)
        return tensor.error();
      Result<Array> array = Array::create(stream.device(), tensor->type, tensor->shape);
      if (!array)
        return array.error();
      all[i] = Tensor(made.emplace_back(*array));
    }
    if (Result<void> done = (*this)(stream, all); !done)
      return done.error();
    return made;
  }

  template <typename... Each>
  Result<Plan> prepare(const Device &device, const Each &...arguments) const {
    auto use = [&](const TileValue *values, std::size_t count) {
      return detail::create<Plan>(tile_entry_prepare, get(), device.get(), values, count);
    };
    return detail::withArguments(use, arguments...);
  }

  /// Tries what `@tune` lists, or else a func's best few schedules. It gives the fastest first,
  /// which later calls then use.
  template <typename... Each>
  Result<std::vector<Trial>> tune(const Device &device, const Each &...arguments) const {
    auto use = [&](const TileValue *values, std::size_t count) {
      return detail::create<Handle<TileTuning>>(tile_entry_tune, get(), device.get(), values,
                                                count);
    };
    auto tuning = detail::withArguments(use, arguments...);
    if (!tuning)
      return tuning.error();
    std::vector<Trial> trials;
    while (const TileTrial *trial = tile_tuning_trial(tuning->get(), trials.size()))
      trials.push_back({detail::raise(trial->definitions, trial->numDefinitions),
                        detail::raise(trial->hints, trial->numHints), trial->milliseconds,
                        trial->skipped ? trial->skipped : ""});
    return trials;
  }

  /// What `tilec bench` prints for this call. It writes none of the arguments.
  template <typename... Each>
  Result<std::string> bench(const Device &device, const Each &...arguments) const {
    auto use = [&](const TileValue *values, std::size_t count) {
      return detail::create<Handle<TileText>>(tile_entry_bench, get(), device.get(), values, count);
    };
    auto text = detail::withArguments(use, arguments...);
    if (!text)
      return text.error();
    return std::string(tile_text_data(text->get()));
  }

  /// Compiles ahead of time, for tensors like the `examples`.
  Result<std::string> emit(const std::string &stage, const Arguments &examples) const {
    auto use = [&](const TileValue *values, std::size_t count) {
      return detail::create<Handle<TileText>>(tile_entry_emit, get(), stage.c_str(), values, count);
    };
    auto text = detail::withArguments(use, examples);
    if (!text)
      return text.error();
    return std::string(tile_text_data(text->get()));
  }

  std::vector<TileArgumentInfo> arguments() const {
    std::vector<TileArgumentInfo> result;
    while (const TileArgumentInfo *info = tile_entry_argument(get(), result.size()))
      result.push_back(*info);
    return result;
  }

  /// The element type that argument `index` must have, given `others`.
  Result<Type> inferType(std::size_t index, const Arguments &others) const {
    Type type{};
    if (TileError *error = infer(index, others, type, nullptr))
      return Error(error);
    return type;
  }

  /// The tensor, with no data, that argument `index` must be: what to allocate for an `out`.
  Result<Tensor> inferTensor(std::size_t index, const Arguments &others) const {
    std::int32_t rank = 0;
    auto inferRank = [&](const TileValue *values, std::size_t count) {
      return tile_entry_infer_rank(get(), values, count, index, &rank);
    };
    if (TileError *error = detail::withArguments(inferRank, others))
      return Error(error);
    Tensor tensor(nullptr, Type{}, std::vector<std::int64_t>(rank));
    if (TileError *error = infer(index, others, tensor.type, tensor.shape.data()))
      return Error(error);
    return tensor;
  }

private:
  TileError *infer(std::size_t index, const Arguments &others, Type &type,
                   std::int64_t *shape) const {
    auto use = [&](const TileValue *values, std::size_t count) {
      return tile_entry_infer(get(), values, count, index, &type, shape);
    };
    return detail::withArguments(use, others);
  }
};

/// As `TileOptions`.
struct Options {
  Settings definitions, hints;
  std::vector<std::string> includeFolders;
  std::string arch;
  bool precise = false, debug = false;
  void (*warn)(void *context, const char *message) = nullptr;
  void *warnContext = nullptr;
  int grad = 0;
  bool deterministic = false;
  std::vector<std::string> wrt;
};

class Module : public Handle<TileModule> {
public:
  using Handle::Handle;
  static Result<Module> open(const std::string &path, const Options &options = {}) {
    return create(options, tile_module_open, path.c_str());
  }
  static Result<Module> fromSource(std::string_view text, const Options &options = {},
                                   const std::string &name = "source.tile") {
    return create(options, tile_module_from_source, text.data(), text.size(), name.c_str());
  }

  /// As `tile_inspect`.
  static Result<std::string> inspect(const std::vector<TileSource> &sources,
                                     const Options &options = {}) {
    auto json = create<Handle<TileText>>(options, tile_inspect, sources.data(), sources.size());
    if (!json)
      return json.error();
    return std::string(tile_text_data(json->get()));
  }

  std::vector<std::string> entryNames() const {
    std::vector<std::string> result;
    while (const char *name = tile_module_entry_name(get(), result.size()))
      result.emplace_back(name);
    return result;
  }

  /// `name` may be empty if there is one entry.
  Result<Entry> entry(const std::string &name = "", const Settings &definitions = {}) const {
    std::vector<TileSetting> settings = detail::lower(definitions);
    return detail::create<Entry>(tile_module_entry, get(), orNull(name), settings.data(),
                                 settings.size());
  }

  /// Compiles one entry, or all, ahead of time.
  Result<std::string> emit(const std::string &stage = "ptx", const std::string &name = "") const {
    auto text =
        detail::create<Handle<TileText>>(tile_module_emit, get(), orNull(name), stage.c_str());
    if (!text)
      return text.error();
    return std::string(tile_text_data(text->get()));
  }

private:
  static const char *orNull(const std::string &text) {
    return text.empty() ? nullptr : text.c_str();
  }

  static std::vector<const char *> pointersTo(const std::vector<std::string> &texts) {
    std::vector<const char *> pointers;
    pointers.reserve(texts.size());
    for (const std::string &text : texts)
      pointers.push_back(text.c_str());
    return pointers;
  }

  template <typename Made = Module, typename Function, typename... Inputs>
  static Result<Made> create(const Options &options, Function function, Inputs... inputs) {
    std::vector<TileSetting> definitions = detail::lower(options.definitions);
    std::vector<TileSetting> hints = detail::lower(options.hints);
    std::vector<const char *> folders = pointersTo(options.includeFolders);
    std::vector<const char *> wrt = pointersTo(options.wrt);
    TileOptions lowered{
        sizeof(TileOptions), definitions.data(),    definitions.size(), hints.data(),
        hints.size(),        folders.data(),        folders.size(),     orNull(options.arch),
        options.precise,     options.debug,         options.warn,       options.warnContext,
        options.grad,        options.deterministic, wrt.data(),         wrt.size()};
    return detail::create<Made>(function, inputs..., &lowered);
  }
};

} // namespace tile
