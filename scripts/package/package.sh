#!/usr/bin/env bash
# Installs or archives a fovea that needs neither this checkout nor libtorch's folder.
#
#   package.sh install FOLDER    puts it under FOLDER, in place of an earlier one
#   package.sh uninstall FOLDER  removes it from there
#   package.sh dist FOLDER       writes the same files as one archive in FOLDER
set -euo pipefail
umask 022

here=$(cd "$(dirname "$0")" && pwd)
checkout=$here/../..
# shellcheck source=scripts/package/libraries.sh
. "$here/libraries.sh"
# shellcheck source=scripts/package/licenses.sh
. "$here/licenses.sh"

declare -A completions=(
  [bash]=share/bash-completion/completions/fovea
  [fish]=share/fish/vendor_completions.d/fovea.fish
  [zsh]=share/zsh/site-functions/_fovea
)
parts=(lib/fovea share/fovea "${completions[@]}" bin/fovea)

# Builds the parts in $tree, a scratch folder inside $folder, from which they can be moved without a copy.
stage() {
  local variables shell
  mkdir -p "$folder"
  scratch=$(mktemp -d "$folder/.fovea.XXXXXX")
  trap 'rm -rf "$scratch"' EXIT
  tree=$scratch/tree
  mkdir -p "$tree"/{lib,share}/fovea

  variables=$("$checkout/scripts/libtorch/env.sh")
  eval "$variables"
  go -C "$checkout" build -ldflags="-s -w -extld '$here/link'" -o "$tree/bin/fovea" ./cmd/fovea
  bundle_libraries "$tree/bin/fovea" "$FOVEA_LIBTORCH/lib" "$tree/lib/fovea"

  cp -R --no-preserve=mode "$checkout"/{LICENSE,README.md,CHANGELOG.md,docs,recipes} "$tree/share/fovea"
  copy_go_licenses "$checkout" "$tree/share/fovea/licenses"
  copy_library_licenses "$FOVEA_LIBTORCH" "$tree/lib/fovea" "$tree/share/fovea/licenses"
  for shell in "${!completions[@]}"; do
    "$tree/bin/fovea" completion "$shell" | install -D -m 644 /dev/stdin "$tree/${completions[$shell]}"
  done
}

remove_parts() {
  local part
  for part in "${parts[@]}"; do rm -rf "${folder:?}/$part"; done
}

move_parts() {
  local part
  for part in "${parts[@]}"; do
    mkdir -p "$(dirname "$folder/$part")"
    mv "$tree/$part" "$folder/$part"
  done
}

# Prints a name such as fovea-v1.2.0-linux-amd64-cuda13.
archive_name() {
  local description version device=cpu
  description=$("$tree/bin/fovea" --version)
  read -r _ version _ <<<"$description"
  if [[ $description =~ CUDA\ ([0-9]+) ]]; then device=cuda${BASH_REMATCH[1]}; fi
  echo "fovea-${version//[()]/}-linux-$(go env GOARCH)-$device"
}

# Some shells leave the ~ of PREFIX=~/x as it is.
folder=$(realpath -m "${2/#\~\//$HOME/}")
case $1 in
install)
  stage
  remove_parts
  move_parts
  echo "Installed $folder/bin/fovea"
  ;;
uninstall)
  remove_parts
  ;;
dist)
  stage
  name=$(archive_name)
  mv "$tree" "$scratch/$name"
  tar -C "$scratch" --sort=name --owner=0 --group=0 --numeric-owner -czf "$scratch/archive" "$name"
  mv "$scratch/archive" "$folder/$name.tar.gz"
  echo "Wrote $folder/$name.tar.gz"
  ;;
*)
  echo "usage: package.sh install|uninstall|dist FOLDER" >&2
  exit 2
  ;;
esac
