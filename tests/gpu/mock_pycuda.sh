#!/usr/bin/env bash
# Builds a wheel of PyCUDA into the folder $2 for the Python $1, without the CUDA toolkit or a
# driver. It is for tests against the mock libcuda, so it is not optimised.
set -euo pipefail

python=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$python" -m pip install --no-deps --target "$work" \
    nvidia-cuda-runtime-cu12 nvidia-cuda-profiler-api-cu12
"$python" -m pip download --no-deps --dest "$work" 'pycuda>=2025.1'
mkdir "$work/source"
tar -xf "$work"/pycuda-*.tar.gz -C "$work/source" --strip-components 1

# An empty library is enough to link to.
gcc -shared -x c /dev/null -Wl,-soname,libcuda.so.1 -o "$work/libcuda.so"
cat >"$work/source/siteconf.py" <<END
CUDA_ROOT = "$work/nvidia/cuda_runtime"
CUDA_INC_DIR = ["$work/nvidia/cuda_runtime/include", "$work/nvidia/cuda_profiler_api/include"]
CUDA_ENABLE_CURAND = False
CUDADRV_LIB_DIR = ["$work"]
CXXFLAGS = ["-O0", "-g0", "-w"]
LDFLAGS = ["-Wl,-z,lazy"]
END
"$python" -m pip wheel --no-deps --wheel-dir "$2" "$work/source"
