"""Launches an empty kernel twice: holding the GIL, and from another thread without it."""

import ctypes
import sys
import threading

PTX = b".version 6.0\n.target sm_50\n.address_size 64\n.entry nothing() { ret; }"


def call(driver: ctypes.CDLL, name: str, *arguments: object) -> None:
    if status := getattr(driver, name)(*arguments):
        sys.exit(f"{name} gave {status}")


def launch(driver: ctypes.CDLL) -> None:
    context, module, function = (ctypes.c_void_p() for _ in range(3))
    call(driver, "cuInit", 0)
    call(driver, "cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call(driver, "cuCtxSetCurrent", context)
    call(driver, "cuModuleLoadData", ctypes.byref(module), PTX)
    call(driver, "cuModuleGetFunction", ctypes.byref(function), module, b"nothing")
    call(driver, "cuLaunchKernel", function, 1, 1, 1, 1, 1, 1, 0, None, None, None)
    call(driver, "cuCtxSynchronize")


def étape_步() -> None:
    launch(ctypes.CDLL("libcuda.so.1"))


launch(ctypes.PyDLL("libcuda.so.1"))
thread = threading.Thread(target=étape_步)
thread.start()
thread.join()
