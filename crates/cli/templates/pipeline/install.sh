bin=$(mktemp -d)
export PATH="$bin:$PATH"
get() { # PROGRAM URL SHA256
  dir=$(mktemp -d)
  curl -fsSL --retry 3 -o "$dir/archive" "$2"
  if [ -n "$3" ]; then echo "$3  $dir/archive" | sha256sum -c -; fi
  case $2 in *.zip) unzip -q "$dir/archive" -d "$dir" ;; *) tar -xzf "$dir/archive" -C "$dir" ;; esac
  find "$dir" -type f -name "$1" -perm -u+x -exec mv {} "$bin" \;
}
{%- if !spec.tools.is_empty() %}
tool() { # PROGRAM VERSION FOLDER_URL ARCHIVE CHECKSUMS
{%- if shims.is_empty() %}
  if "$1" version 2>/dev/null | grep -wF "v$2" >/dev/null; then return; fi
{%- endif %}
  sum=$(curl -fsSL --retry 3 "$3/$5" | grep " $4\$")
  get "$1" "$3/$4" "${sum%% *}"
}
case $(uname -m) in aarch64 | arm64) arch=arm64 ;; *) arch=amd64 ;; esac
{%- endif %}
{%- for (tool, versions) in spec.tools %}
{%- for version in versions %}
{%- if *tool == "helm" %}
tool helm <{ version }> https://get.helm.sh "helm-v<{ version }>-linux-$arch.tar.gz" "helm-v<{ version }>-linux-$arch.tar.gz.sha256sum"
{%- else if *tool == "kustomize" %}
tool kustomize <{ version }> https://github.com/kubernetes-sigs/kustomize/releases/download/kustomize%2Fv<{ version }> "kustomize_v<{ version }>_linux_$arch.tar.gz" checksums.txt
{%- else if *tool == "tofu" %}
tool tofu <{ version }> https://github.com/opentofu/opentofu/releases/download/v<{ version }> "tofu_<{ version }>_linux_$arch.zip" "tofu_<{ version }>_SHA256SUMS"
{%- else %}
tool <{ tool }> <{ version }> https://releases.hashicorp.com/<{ tool }>/<{ version }> "<{ tool }>_<{ version }>_linux_$arch.zip" "<{ tool }>_<{ version }>_SHA256SUMS"
{%- endif %}
{%- if versions.len() > 1 %}
mv "$bin/<{ tool }>" "$bin/<{ tool }>-<{ version }>"
{%- endif %}
{%- endfor %}
{%- endfor %}
url=${STACK_ARCHIVE_URL:-{% if let Some(url) = spec.args.stack_url %}<{ url }>{% endif %}}
if [ -n "$url" ]; then get stack "$url" "${STACK_ARCHIVE_SHA256:-}"; fi
# Haskell's build tool has the same name, and some runners have it.
if ! stack --version | grep '^stack '; then
  echo "Set the variable STACK_ARCHIVE_URL to a .tar.gz that holds stack." >&2
  exit 1
fi
{%- for (tool, flags) in shims %}
# As a version manager would, run the version that is pinned where the command runs.
cat > "$bin/<{ tool }>" <<SHIM
#!$BASH -e
version=\$($(printf '%q ' "$(command -v stack)" ci github --pinned-in "$(pwd -P)")<{ flags|safe }>)
exec "\$0-\$version" "\$@"
SHIM
chmod +x "$bin/<{ tool }>"
{%- endfor %}
