#!/usr/bin/env bash
# Installs a set of development tools into the cache folder, once, and prints the folder of its programs.
#
#   linters  golangci-lint, ruff and mypy
#   python   transformers and PEFT, on the same libtorch build as Fovea's
#   bench    those, with TRL and gguf
#   swift    ms-swift, on that libtorch too. It needs an older transformers and PEFT
#   llama    llama.cpp
set -euo pipefail

torch=(python=3.13 pip 'pytorch=2.14.1=cpu_mkl*')
transformers=(transformers==5.27.1 peft==0.22.0 datasets==5.2.0 pillow==13.0.0 pyarrow==27.0.0 pycocotools==2.0.11
  sentencepiece==0.2.3 protobuf==7.37.1 opencv-python-headless==5.1.0.95 tensorboard==2.22.0)
case ${1:-} in
linters)
  from_conda=(python=3.13 pip golangci-lint=2.12.2)
  from_pip=(ruff==0.17.8 mypy==2.5.0)
  ;;
python)
  from_conda=("${torch[@]}")
  from_pip=("${transformers[@]}" openai==3.77.0)
  ;;
bench)
  from_conda=("${torch[@]}")
  from_pip=("${transformers[@]}" trl==1.16.0 gguf==0.19.0)
  ;;
swift)
  from_conda=("${torch[@]}")
  from_pip=(ms-swift==4.6.0 transformers==5.19.0)
  ;;
llama)
  from_conda=('llama.cpp=9222=cpu_mkl*')
  from_pip=()
  ;;
*)
  echo "usage: $0 linters|python|bench|swift|llama" >&2
  exit 2
  ;;
esac

prefix=${XDG_CACHE_HOME:-$HOME/.cache}/fovea/$1
wanted="${from_conda[*]} ${from_pip[*]}"
if [ "$(cat "$prefix/.complete" 2>/dev/null)" != "$wanted" ]; then
  if ! tool=$(type -P micromamba || type -P mamba || type -P conda); then
    echo "$0: the development tools need micromamba, mamba or conda on the PATH" >&2
    exit 1
  fi
  echo "Installing $wanted into $prefix" >&2
  rm -rf "$prefix"
  "$tool" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${from_conda[@]}" >&2
  ((${#from_pip[@]} == 0)) || "$prefix/bin/python" -m pip install --quiet --root-user-action ignore "${from_pip[@]}" >&2
  echo "$wanted" >"$prefix/.complete"
fi
echo "$prefix/bin"
