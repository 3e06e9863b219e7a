# shellcheck shell=bash
# Gathers the licences of all that a packaged fovea holds, in a folder for each module or package.

license_name='(licen[cs]e|copying|notice)'

# Copies the licences and notices at the top of the folder $1 into the folder $2, and fails if there are none.
copy_licenses() {
  local files
  mapfile -t files < <(find -H "$1" -mindepth 1 -maxdepth 1 -regextype egrep -iregex ".*/${license_name}[^/]*" 2>/dev/null)
  ((${#files[@]})) && mkdir -p "$2" && cp -RL --no-preserve=mode "${files[@]}" "$2"
}

# Does the same for the wheel whose RECORD is $1, which may keep them anywhere.
copy_wheel_licenses() {
  local files
  mapfile -t files < <(cut -d, -f1 "$1" | grep -iE "/$license_name")
  ((${#files[@]})) && mkdir -p "$2" && (cd "${1%/*}/.." && cp --parents --no-preserve=mode "${files[@]}" "$2")
}

no_license() {
  echo "Found no licence for $1. Add it under share/fovea/licenses before you pass this fovea on." >&2
}

# Copies the licences of Go, and of the modules that the checkout $1 links, into the folder $2.
copy_go_licenses() {
  local module dir
  {
    echo "go $(go env GOROOT)"
    go -C "$1" list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/fovea
  } | sort -u | while read -r module dir; do
    copy_licenses "$dir" "$2/$module" || no_license "$module"
  done
}

# Copies the licences of the conda packages or wheels at the libtorch $1 that own a library in the folder $2
# into the folder $3.
copy_library_licenses() {
  local records record name unpacked
  # A conda record lists its files in quotes, and a wheel's puts a comma after each.
  mapfile -t records < <(find "$2" -type f -printf '/%f"\n/%f,\n' |
    grep -lsF -f - "$1"/conda-meta/*.json "$1"/../*.dist-info/RECORD)
  ((${#records[@]})) || no_license "the libraries of $1"
  for record in "${records[@]}"; do
    if [[ $record == *.json ]]; then
      # Most conda packages keep theirs in conda's cache. GCC's install theirs.
      name=$(basename "$record" .json)
      unpacked=$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$record")
      copy_licenses "$unpacked/info" "$3/$name" || copy_licenses "$unpacked/share" "$3/$name" || no_license "$name"
    else
      name=$(basename "${record%/*}" .dist-info)
      copy_wheel_licenses "$record" "$3/$name" || no_license "$name"
    fi
  done
}
