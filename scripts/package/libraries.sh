# shellcheck shell=bash
# Picks the shared libraries that a program needs out of libtorch's installation.

# Prints the libraries that $1 opens by name as it runs, of which the loader knows nothing.
opened_by() {
  local beside=${1%/*}
  case ${1##*/} in
  libmkl_core.so*) compgen -G "$beside/libmkl_@(def|mc*|avx*|vml_*).so.*" ;; # kernels for each kind of CPU
  libtorch_cuda.so) compgen -G "$beside/libcaffe2_nvrtc.so" ;;                # which links NVRTC
  libnvrtc.so*) compgen -G "$beside/libnvrtc-builtins.so.*" ;;
  libcudnn.so*) compgen -G "$beside/libcudnn_*.so.*" ;;
  esac
}
shopt -s extglob

# Prints the libraries that the loader finds for $1 in the folder $2, or by a path that starts there, as a wheel's
# NVIDIA libraries are found. The others are the system's, such as glibc and the GPU's driver.
linked_by() {
  local library
  LD_LIBRARY_PATH=$2 ldd "$1" | sed -n 's/.* => \(.*\) (0x.*/\1/p' | while IFS= read -r library; do
    if [[ $library == "$2"/* ]]; then echo "$library"; fi
  done
}

# Copies the library $1 into the folder $2 with its other names. One of those may be what is asked for:
# conda-forge's libgomp.so.1 is its libomp.so, and without that link the system's would load too.
copy_library() {
  local file
  file=$(realpath "$1")
  cp "$file" "$2"
  find -L "${1%/*}" -maxdepth 1 -samefile "$file" ! -name "${file##*/}" -printf '%f\n' |
    xargs -d '\n' -I NAME ln -sf "${file##*/}" "$2/NAME"
}

# Copies all that the program or library $1 needs from the folder $2 into the folder $3.
bundle_libraries() {
  local linked library opened
  linked=$(linked_by "$1" "$2")
  while IFS= read -r library; do
    if [ -z "$library" ] || [ -e "$3/${library##*/}" ]; then continue; fi
    copy_library "$library" "$3"
    while IFS= read -r opened; do
      [ -e "$3/${opened##*/}" ] || copy_library "$opened" "$3"
      bundle_libraries "$opened" "$2" "$3"
    done < <(opened_by "$library")
  done <<<"$linked"
}
