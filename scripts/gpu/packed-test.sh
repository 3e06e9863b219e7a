#!/usr/bin/env bash
# Stands in the bundle for the test program of the same name. The programs fit only when compressed together,
# so the first to be run unpacks them all into the cache folder.
set -euo pipefail

packed=$(dirname "$0")/packed.tar.xz
programs=${XDG_CACHE_HOME:-$HOME/.cache}/fovea/gpu-tests-$(cksum <"$packed" | cut -d' ' -f1)
mkdir -p "$programs"
{
  flock 9
  if [ ! -e "$programs/.complete" ]; then
    "${PYTHON:-python3}" -W ignore -m tarfile --extract "$packed" "$programs"
    touch "$programs/.complete"
  fi
} 9<"$programs"
exec "$programs/$(basename "$0")" "$@"
