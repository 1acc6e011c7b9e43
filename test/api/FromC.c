/* Uses tile.h from C99, with DLPack's byte offset. */
#include <string.h>
#include <tile/tile.h>

const char *scaleFromC(const char *source, float *y) {
  float x[] = {-1, 0, 1, 2, 3, 4, 5, 6, 7};
  int64_t shape[] = {2, 4};
  TileType f32 = {TILE_TYPE_FLOAT, 32, 1};
  TileTensor input = {x, 0, 0, 2, f32, shape, NULL, sizeof(float)};
  TileTensor output = {y, 0, 0, 2, f32, shape, NULL, 0};
  TileValue arguments[] = {{TILE_VALUE_TENSOR, {.tensor = &input}},
                           {TILE_VALUE_TENSOR, {.tensor = &output}}};

  TileDevice *device = NULL;
  TileModule *module = NULL;
  TileEntry *entry = NULL;
  TileError *error = tile_device_open("interp", &device);
  if (!error)
    error = tile_module_from_source(source, strlen(source), "scale.tile", NULL, &module);
  if (!error)
    error = tile_module_entry(module, NULL, NULL, 0, &entry);
  if (!error)
    error = tile_entry_call(entry, device, NULL, arguments, 2);
  tile_release(entry);
  tile_release(module);
  tile_release(device);
  return error ? tile_error_message(error) : "done";
}
