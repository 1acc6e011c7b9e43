# What the examples' `run` scripts share. Source it from bash.
root=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../..

# fetch REPOSITORY FOLDER FILE...: fetches what the folder lacks. A file gets its name only once it is whole.
fetch() {
  local repository=$1 folder=$2 file address=${HF_ENDPOINT:-https://huggingface.co}
  mkdir -p "$folder"
  exec 9>"$folder/.lock"
  flock 9
  for file in "${@:3}"; do
    [[ ! -f $folder/$file ]] || continue
    echo "Fetching $file into $folder" >&2
    curl --fail --location --progress-bar --retry 3 --continue-at - --output "$folder/$file.part" \
      "${address%/}/$repository/resolve/main/$file" || {
      local status=$?
      # 33 means that the server cannot resume.
      ((status != 33)) || rm "$folder/$file.part"
      echo "Could not fetch $file from $address. Run this again to go on, or pass --model FOLDER." >&2
      exit 1
    }
    mv "$folder/$file.part" "$folder/$file"
  done
  exec 9>&-
}

# run WORD...: builds `target` unless `host` names a program that is already built, fetches `files` from
# `repository` unless the words name a model, and becomes the program.
run() {
  if [[ -z $host ]]; then
    "$root/tools/dev" build >&2
    cmake --build "$root/build" --target "$target" >&2
  fi
  local word folder=${XDG_CACHE_HOME:-$HOME/.cache}/tile-models/${repository#*/}
  for word; do
    case $word in
      --model | --help | -h) folder= ;;
      --) break ;;
    esac
  done
  [[ -z $folder ]] || fetch "$repository" "$folder" "${files[@]}"
  exec "${host:-$root/build/bin/$target}" ${folder:+--model "$folder"} "$@"
}
