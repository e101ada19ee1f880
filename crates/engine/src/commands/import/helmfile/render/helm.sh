#!/bin/sh
# Stands in for Helm while Helmfile renders an import. It reaches nothing and decrypts nothing.
PATH=$STACK_IMPORT_PATH
for last; do :; done
case " $* " in
" version "*) echo v3.19.0 ;;
*" secrets decrypt "*)
  file=${last#"$STACK_IMPORT_DIR/files"}
  [ -f "$STACK_IMPORT_DIR/decrypted$file" ] || { echo "$file is not encrypted with sops" >&2; exit 1; }
  cat "$STACK_IMPORT_DIR/decrypted$file"
  ;;
" template "*)
  for argument; do
    case $argument in --output-dir=*) dir=${argument#*=}/none/templates ;; esac
  done
  mkdir -p "${dir:?}"
  echo '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "none"}}' >"$dir/none.yaml"
  echo "wrote $dir/none.yaml"
  ;;
esac
