{% let command = job.command(spec, "$CI_PROJECT_DIR/{}"|format(file)) -%}
{% match job.purpose -%}
{% when Purpose::Review -%}
touch <{ file }>
status=0
<{ spec.check|safe }> &&
  <{ command|safe }> || status=$?
cat <{ file }>
if [ -n "${STACK_GITLAB_TOKEN:-}" ]; then comment <{ job.marker(spec) }> <{ file }>; fi
exit "$status"
{% when Purpose::Plan -%}
<{ spec.check|safe }>
<{ command|safe }>
{% when Purpose::Apply(_) | Purpose::Drift -%}
<{ command|safe }>
{% endmatch %}
