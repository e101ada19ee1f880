{% if !spec.inputs.is_empty() -%}
for given in "${!GIVEN_@}"; do [ -z "${!given}" ] || export "${given#GIVEN_}=${!given}"; unset "$given"; done
{% endif -%}

{% if let Some(audience) = spec.args.oidc -%}
STACK_ID_TOKEN=$(curl -fsS --retry 3 -H "Authorization: Bearer $ACTIONS_ID_TOKEN_REQUEST_TOKEN" \
  -G --data-urlencode <{ "audience={}"|format(audience) }> "$ACTIONS_ID_TOKEN_REQUEST_URL" | jq -er .value)
echo "::add-mask::$STACK_ID_TOKEN"
export STACK_ID_TOKEN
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
