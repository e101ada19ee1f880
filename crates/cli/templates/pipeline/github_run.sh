{% if !spec.inputs.is_empty() -%}
for given in "${!GIVEN_@}"; do [ -z "${!given}" ] || export "${given#GIVEN_}=${!given}"; unset "$given"; done
{% endif -%}

{% if let Some(audience) = spec.args.oidc -%}
export STACK_ID_TOKEN_FILE="$RUNNER_TEMP/stack-id-token"
renew() (
  umask 077
  curl -fsS --retry 3 --max-time 20 -H "Authorization: Bearer $ACTIONS_ID_TOKEN_REQUEST_TOKEN" \
    -G --data-urlencode <{ "audience={}"|format(audience) }> "$ACTIONS_ID_TOKEN_REQUEST_URL" |
    jq -ej .value > "$STACK_ID_TOKEN_FILE.new" && mv "$STACK_ID_TOKEN_FILE.new" "$STACK_ID_TOKEN_FILE"
)
renew
STACK_ID_TOKEN=$(cat "$STACK_ID_TOKEN_FILE")
echo "::add-mask::$STACK_ID_TOKEN"
export STACK_ID_TOKEN
# A token lasts minutes. It is renewed five times in its life, so that one failure does no harm.
pause=$(jq -Rr 'try (split(".")[1] | gsub("-"; "+") | gsub("_"; "/") | @base64d | fromjson | (.exp - .iat) / 5) catch 60' "$STACK_ID_TOKEN_FILE")
while sleep "$pause" && kill -0 $$; do renew || true; done >/dev/null 2>&1 &
{% endif -%}

{% include "pipeline/setup.sh" -%}

{# A cancelled job signals only the step's own process, hence the `exec` and the `trap`. -#}
{% match job.purpose -%}
{% when Purpose::Review -%}
<{ spec.check|safe }>
exec <{ job.command(spec, "$RUNNER_TEMP/comment.md")|safe }>
{% when Purpose::Plan -%}
<{ spec.check|safe }>
<{ job.command(spec, "$RUNNER_TEMP/stack.plan")|safe }> --detailed-exitcode &
trap 'kill $!; wait $!' INT TERM
status=0
wait $! || status=$?
if [ "$status" = 2 ]; then echo changes=true >> "$GITHUB_OUTPUT"; else exit "$status"; fi
{% when Purpose::Apply(_) | Purpose::Drift -%}
exec <{ job.command(spec, "$RUNNER_TEMP/stack.plan")|safe }>
{% endmatch %}
