#!/usr/bin/env bash
# Builds out/gpu-bundle, for a host that has PyTorch, transformers and PEFT, and no Go or network. Its run.sh checks
# and times Fovea there. The host's C and C++ libraries must be no older than this machine's.
set -euo pipefail
cd "$(dirname "$0")/../.."

# The programs load the host's libtorch, so they are built against the same release.
torch=2.11.0
limit_mib=60
bundle=out/gpu-bundle

# Building needs none of NVIDIA's libraries or headers.
wheel=${XDG_CACHE_HOME:-$HOME/.cache}/fovea/torch-$torch-alone
if [ ! -e "$wheel/.complete" ]; then
  rm -rf "$wheel"
  python3 -m pip install --no-compile --no-deps --target "$wheel" "torch==$torch"
  touch "$wheel/.complete"
fi
variables=$(LIBTORCH=$wheel scripts/libtorch/env.sh)
eval "$variables"

programs=$(mktemp -d)
trap 'rm -rf "$programs"' EXIT
rm -rf "$bundle"
mkdir -p "$bundle/tests"

# The new tags let LD_LIBRARY_PATH come before this machine's libtorch.
link='-ldflags=-s -w -extldflags=-Wl,--enable-new-dtags'
go build "$link" -o "$bundle/bin/fovea" ./cmd/fovea

needs_libtorch='{{if or .TestGoFiles .XTestGoFiles}}{{range .Deps}}
  {{- if eq . "github.com/sugarme/gotch/libtch"}}{{$.Dir}}{{end}}{{end}}{{end}}'
folders=$(go list -f "$needs_libtorch" ./... | xargs -d '\n' realpath --relative-to .)
for folder in $folders; do
  name=${folder//\//-}.test
  go test -c "$link" -o "$programs/$name" "./$folder"
  cp scripts/gpu/packed-test.sh "$bundle/tests/$name"
done
# They share most of their code, which a window of more than one program's size stores once.
tar -C "$programs" -c --sort=name . | xz -T1 --x86 --lzma2=preset=6,dict=192MiB >"$bundle/tests/packed.tar.xz"

# The tests find their data beside go.mod.
git ls-files -z --cached --others --exclude-standard go.mod '*testdata/*' recipes 'scripts/*.py' |
  xargs -0 cp --parents -t "$bundle"
cp scripts/gpu/run.sh "$bundle"

size_mib=$(du -s --apparent-size --block-size=1M "$bundle" | cut -f1)
if ((size_mib >= limit_mib)); then
  echo "$bundle takes $size_mib MiB, and must stay under $limit_mib" >&2
  exit 1
fi
echo "$bundle: $size_mib MiB"
