// What the programs that are linked against Level Zero's loader share.
#pragma once

#include "arrays.h"
#include "results.h"

// What `gpu_open` made, for the calling thread's device.
ze_driver_handle_t current_driver(void);
ze_context_handle_t current_context(void);
ze_device_handle_t current_device(void);
ze_module_handle_t current_module(void);

// Describes compute engine `index`, counted round those that the device has.
ze_command_queue_desc_t compute_engine(unsigned index);
// The immediate list behind a stream.
ze_command_list_handle_t list_of(GpuStream stream);
// An event that the host can signal and wait for.
ze_event_handle_t new_event(void);
// Builds images/`name`.spv.
ze_module_handle_t load_module(const char *name, const char *flags);
