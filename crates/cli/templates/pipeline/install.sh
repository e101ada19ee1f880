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
  if "$1" version 2>/dev/null | grep -wF "v$2" >/dev/null; then return; fi
  sum=$(curl -fsSL --retry 3 "$3/$5" | grep " $4\$")
  get "$1" "$3/$4" "${sum%% *}"
}
case $(uname -m) in aarch64 | arm64) arch=arm64 ;; *) arch=amd64 ;; esac
{%- endif %}
{%- for (tool, version) in spec.tools %}
{%- if *tool == "helm" %}
tool helm <{ version }> https://get.helm.sh "helm-v<{ version }>-linux-$arch.tar.gz" "helm-v<{ version }>-linux-$arch.tar.gz.sha256sum"
{%- else if *tool == "tofu" %}
tool tofu <{ version }> https://github.com/opentofu/opentofu/releases/download/v<{ version }> "tofu_<{ version }>_linux_$arch.zip" "tofu_<{ version }>_SHA256SUMS"
{%- else %}
tool <{ tool }> <{ version }> https://releases.hashicorp.com/<{ tool }>/<{ version }> "<{ tool }>_<{ version }>_linux_$arch.zip" "<{ tool }>_<{ version }>_SHA256SUMS"
{%- endif %}
{%- endfor %}
url=${STACK_ARCHIVE_URL:-{% if let Some(url) = spec.args.stack_url %}<{ url }>{% endif %}}
if [ -n "$url" ]; then get stack "$url" "${STACK_ARCHIVE_SHA256:-}"; fi
# Haskell's build tool has the same name, and some runners have it.
if ! stack --version | grep '^stack '; then
  echo "Set the variable STACK_ARCHIVE_URL to a .tar.gz that holds stack." >&2
  exit 1
fi
