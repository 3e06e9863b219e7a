#!/usr/bin/env bash
# Finds or installs libtorch, and prints the shell variables that cgo needs to build against it.
#
#   LIBTORCH  an unpacked libtorch, a conda prefix or an installed torch wheel, instead of installing one
#   CUDA      12 or 13 for that CUDA build, 0 for the CPU build; by default, what the driver can run
set -euo pipefail

version=2.14.1
# The oldest release that Fovea builds on, and the last whose wheel on PyPI is for CUDA 12.
oldest_version=2.10.0
here=$(cd "$(dirname "$0")" && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/fovea

fail() {
  echo "libtorch: $*" >&2
  exit 1
}

# Prints the newest CUDA major version that the driver runs and libtorch is built for, or 0.
driver_cuda() {
  local driver
  driver=$(nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null | sed -n '1s/^\([0-9]*\)\..*/\1/p') || true
  if [ -z "$driver" ]; then echo 0
  elif [ "$driver" -ge 580 ]; then echo 13
  elif [ "$driver" -ge 525 ]; then echo 12
  else fail "NVIDIA driver $driver is too old for CUDA 12: update it, or build for the CPU with CUDA=0"
  fi
}

install_with_conda() {
  local tool=$1 prefix=$2 cuda=$3 packages=("libtorch=$version=cpu_mkl*")
  if [ "$cuda" != 0 ]; then
    packages=("libtorch >=$oldest_version,<=$version cuda$cuda*_mkl*")
    export CONDA_OVERRIDE_CUDA=$cuda.9
  fi
  "$tool" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}"
}

# PyPI's Linux wheel is a CUDA build that also runs on a CPU. It needs its NVIDIA libraries even then.
install_with_pip() {
  local prefix=$1 cuda=$2 wheel=$version
  [ "$cuda" != 12 ] || wheel=$oldest_version
  python3 -m pip install --no-compile --target "$prefix" "torch==$wheel"
}

# Installs libtorch unless that has been done, and prints its folder.
install() {
  local cuda=$1 tool prefix
  case $cuda in
  0) prefix=$cache/libtorch-$version-cpu ;;
  12 | 13) prefix=$cache/libtorch-$version-cuda$cuda ;;
  *) fail "CUDA is $cuda, and must be 0, 12 or 13" ;;
  esac
  if [ ! -e "$prefix/.complete" ]; then
    echo "Installing libtorch into $prefix" >&2
    rm -rf "$prefix"
    if tool=$(type -P micromamba || type -P mamba || type -P conda); then
      install_with_conda "$tool" "$prefix" "$cuda" >&2 || fail "$tool could not install it"
    else
      install_with_pip "$prefix" "$cuda" >&2 || fail "pip could not install it: install micromamba or pip, or set LIBTORCH"
    fi
    touch "$prefix/.complete"
  fi
  echo "$prefix"
}

# Prints the folder under $1 that holds libtorch's include/ and lib/.
locate() {
  local root
  for root in "$1" "$1/torch" "$1"/lib/python3*/site-packages/torch; do
    if [ -e "$root/lib/libtorch.so" ] && [ -d "$root/include/ATen" ]; then
      (cd "$root" && pwd)
      return
    fi
  done
  fail "$1 holds no lib/libtorch.so and include/ATen"
}

# Prints a folder with the compiler wrapper, and an empty archive for each CUDA library that gotch
# always links. It is named by its content, so that every checkout shares Go's build cache.
toolchain() {
  local dir library
  dir=$cache/toolchain-$(cat "$here/cxx" "$here/compat.h" | cksum | cut -d' ' -f1)
  if [ ! -e "$dir/.complete" ]; then
    mkdir -p "$dir"
    cp "$here/cxx" "$here/compat.h" "$dir"
    chmod 755 "$dir/cxx" # Go's module cache drops the permission
    for library in cuda cudart cublas cudnn caffe2_nvrtc nvrtc-builtins nvrtc nvToolsExt c10_cuda torch_cuda; do
      printf '!<arch>\n' >"$dir/lib$library.a"
    done
    touch "$dir/.complete"
  fi
  echo "$dir"
}

mkdir -p "$cache"
exec 9>"$cache/libtorch.lock"
flock 9
if [ -z "${LIBTORCH:-}" ]; then
  cuda=${CUDA:-$(driver_cuda)}
  LIBTORCH=$(install "$cuda")
fi
root=$(locate "$LIBTORCH")
tools=$(toolchain)

printf 'export CGO_ENABLED=1\n'
printf 'export FOVEA_LIBTORCH=%q\n' "$root"
case ${CXX:-} in
*/fovea/toolchain-*/cxx) ;; # these variables are already set, and the wrapper must not call itself
*) printf 'export FOVEA_CXX=%q\n' "${CXX:-c++}" ;;
esac
printf 'export CXX=%q\n' "$tools/cxx"
printf 'export CGO_CXXFLAGS=%q\n' "-O2 -isystem $root/include -isystem $root/include/torch/csrc/api/include"
# libtorch.so is what loads CUDA, and no symbol refers to it, so --no-as-needed must keep it. The empty
# archives come before libtorch's folder: the CUDA libraries they stand for load through libtorch.so.
printf 'export CGO_LDFLAGS=%q\n' \
  "-L$tools -L$root/lib -Wl,-rpath,$root/lib -Wl,--allow-shlib-undefined -Wl,--no-as-needed"
