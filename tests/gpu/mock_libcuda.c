/* Stands in for libcuda.so.1, and hands every call to mock_libcuda.py.

   All arguments of the driver API are integers or pointers, so on x86-64 and AArch64 one
   prototype serves for all. The other side ignores the words that were not passed. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

typedef uint64_t word;

int (*mock_handler)(const char *name, const word *arguments);

static int forward(const char *name, const word *arguments) {
    if (mock_handler) return mock_handler(name, arguments);
    fprintf(stderr, "mock libcuda: %s was called while the process ended\n", name);
    return 4; /* CUDA_ERROR_DEINITIALIZED */
}

#define CALL(name, version) \
    int name##version(word a, word b, word c, word d, word e, word f, word g, word h, word i, \
                      word j, word k) { \
        return forward(#name, (word[]){a, b, c, d, e, f, g, h, i, j, k}); \
    }

CALL(cuInit, )
CALL(cuDriverGetVersion, )
CALL(cuGetErrorString, )
CALL(cuDeviceGetCount, )
CALL(cuDeviceGet, )
CALL(cuDeviceGetName, )
CALL(cuDeviceGetAttribute, )
CALL(cuDevicePrimaryCtxRetain, )
CALL(cuDevicePrimaryCtxRelease, _v2)
CALL(cuCtxPushCurrent, _v2)
CALL(cuCtxPopCurrent, _v2)
CALL(cuCtxSynchronize, )
CALL(cuModuleLoadDataEx, )
CALL(cuModuleGetFunction, )
CALL(cuMemGetInfo, _v2)
CALL(cuMemAlloc, _v2)
CALL(cuMemFree, _v2)
CALL(cuMemHostAlloc, )
CALL(cuMemFreeHost, )
CALL(cuPointerGetAttribute, )
CALL(cuStreamCreate, )
CALL(cuStreamDestroy, _v2)
CALL(cuStreamSynchronize, )
CALL(cuMemcpyHtoDAsync, _v2)
CALL(cuMemcpyDtoHAsync, _v2)
CALL(cuMemsetD8Async, )
CALL(cuLaunchKernel, )

/* How cuda-bindings finds functions. It asks for all that it knows, and notes which are missing. */
int cuGetProcAddress_v2(const char *name, void **found, int version, word flags, int *status) {
    void *self = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    char second[128];
    snprintf(second, sizeof second, "%s_v2", name);
    if (!(*found = dlsym(self, second))) *found = dlsym(self, name);
    if (status) *status = !*found;
    return 0;
}
