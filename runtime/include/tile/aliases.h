/* aliases.h - The camel-case names of the functions in tile.h. New functions get none. */
#pragma once

#define tileRetain tile_retain
#define tileRelease tile_release
#define tileVersion tile_version
#define tileErrorCode tile_error_code
#define tileErrorMessage tile_error_message
#define tileTextData tile_text_data
#define tileDeviceOpen tile_device_open
#define tileDeviceName tile_device_name
#define tileDeviceDescription tile_device_description
#define tileDeviceCounter tile_device_counter
#define tileStreamCreate tile_stream_create
#define tileStreamNative tile_stream_native
#define tileStreamWait tile_stream_wait
#define tileStreamStartTimer tile_stream_start_timer
#define tileStreamStopTimer tile_stream_stop_timer
#define tileBufferCreate tile_buffer_create
#define tileBufferData tile_buffer_data
#define tileBufferWrite tile_buffer_write
#define tileBufferRead tile_buffer_read
#define tileModuleOpen tile_module_open
#define tileModuleFromSource tile_module_from_source
#define tileModuleEntryName tile_module_entry_name
#define tileModuleEmit tile_module_emit
#define tileModuleEntry tile_module_entry
#define tileEntryArgument tile_entry_argument
#define tileEntryInfer tile_entry_infer
#define tileEntryPrepare tile_entry_prepare
#define tileEntryCall tile_entry_call
#define tileEntryTune tile_entry_tune
#define tileTuningTrial tile_tuning_trial
#define tilePlanWorkspaceBytes tile_plan_workspace_bytes
#define tilePlanCheckDevice tile_plan_check_device
#define tilePlanLaunch tile_plan_launch
