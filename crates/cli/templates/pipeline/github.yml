{%- macro after_plan(job) %}
    needs: ["<{ job.plan }>"]
    if: needs.<{ job.plan }>.outputs.changes == 'true' || github.event_name == 'workflow_dispatch'
{%- endmacro -%}

{%- macro runs_on() %}
    runs-on: {% if spec.args.runner.is_empty() %}ubuntu-latest{% else %}<{ quoting::list(spec.args.runner) }>{% endif %}
{%- endmacro -%}

{%- macro check_approval(job, suffix) %}
      - name: Check that it was approved
        env:
          TOKEN: ${{ github.token }}
          APPROVED_IN: "<{ job.environment.name }><{ suffix }>"
  {%- if self.is_first_approval(job) %}
        run: {% if self.approvals().count() > 1 %}&check-approval {% endif %}|
          # GitHub makes a missing environment itself, with no reviewers, and would not wait.
          reviews=$(curl -fsS --retry 3 -H "Authorization: Bearer $TOKEN" \
            "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID/approvals")
          if ! printf %s "$reviews" | jq -e --arg name "$APPROVED_IN" \
            'any(.state == "approved" and any(.environments[]; (.name | ascii_downcase) == ($name | ascii_downcase)))'; then
            echo "Nobody approved this run. Give the environment $APPROVED_IN required reviewers." >&2
            exit 1
          fi
  {%- else %}
        run: *check-approval
  {%- endif %}
{%- endmacro -%}

{#- Prints a step's script once, and names it for the other environments. #}
{%- macro shared(job, anchor, script) %}
  {%- if self.is_first_of(job) %}
        run: {% if spec.requirements.environments.len() > 1 %}&<{ anchor }> {% endif %}|
          <{- quoting::block(script, 10) }>
  {%- else %}
        run: *<{ anchor }>
  {%- endif %}
{%- endmacro -%}

{% include "pipeline/header.yml" %}

name: "<{ spec.name }>"

on:
  pull_request:
    branches: ["<{ branch }>"]
  push:
    branches: ["<{ branch }>"]
  schedule:
    - cron: "<{ spec.args.schedule.as_deref().unwrap_or("17 5 * * *") }>"
  workflow_dispatch:

permissions: {}

defaults:
  run:
    shell: bash

# The jobs of one environment take turns, and none that has started is cancelled.
jobs:
{%- for (job, approval_job) in jobs %}
{%- let checks_approval = job.needs_approval && approval_job.is_none() %}
{%- if let Some(id) = approval_job %}
  <{ id }>:
    name: "Approve <{ job.environment.name }>"
    <{- after_plan(job) }>
    <{- runs_on() }>
    environment: "<{ job.environment.name }>-approval"
    permissions:
      actions: read
    steps:
      <{- check_approval(job, "-approval") }>
{% endif %}
  <{ job.id }>:
{%- match job.purpose %}
{%- when Purpose::Review %}
    name: "Review <{ job.environment.name }>"
    {#- A pull request from a fork gets no secrets, so it cannot be planned. #}
    if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name == github.repository
{%- when Purpose::Plan %}
    name: "Plan <{ job.environment.name }>"
    if: (github.event_name == 'push' || github.event_name == 'workflow_dispatch') && github.ref == 'refs/heads/<{ branch }>'
{%- when Purpose::Apply(part) %}
    name: "Apply <{ job.environment.name }>
      {%- if !job.stages.is_empty() %}: <{ job.stages.join(", ") }>{% else if let Some(part) = part %}: <{ part }>{% endif %}"
  {%- if let Some(id) = approval_job %}
    needs: ["<{ id }>"]
  {%- else if job.is_first_apply() %}
    <{- after_plan(job) }>
  {%- else %}
    needs: <{ quoting::list(job.after) }>
  {%- endif %}
{%- when Purpose::Drift %}
    name: "Drift in <{ job.environment.name }>"
    if: github.event_name == 'schedule'
{%- endmatch %}
    <{- runs_on() }>
{%- if let Some(minutes) = spec.args.job_timeout %}
    timeout-minutes: <{ minutes }>
{%- endif %}
{%- if let Some(turn) = job.turn(spec) %}
    concurrency: "<{ turn }>"
{%- else if !job.is_apply() %}
    concurrency: <{ spec.name }>.<{ job.id }>.${{ github.ref }}
{%- endif %}
    environment: "<{ job.credentials() }>"
    permissions:
      contents: read
{%- let waits_for_parts = job.purpose == Purpose::Plan && spec.args.fan_out %}
{%- if job.is_first_apply() || waits_for_parts %}
      actions: read
{%- endif %}
{%- if job.purpose == Purpose::Review %}
      pull-requests: write
{%- endif %}
{%- if spec.args.oidc.is_some() %}
      id-token: write
{%- endif %}
{%- if job.purpose == Purpose::Plan %}
    outputs:
      changes: ${{ steps.stack.outputs.changes }}
{%- endif %}
    steps:
{%- if checks_approval %}
      <{- check_approval(job, "") }>
{%- endif %}
{%- if job.is_first_apply() %}
      - name: Check that no later run has planned
        env:
          TOKEN: ${{ github.token }}
          PLAN: "<{ spec.name }>-<{ job.plan }>"
          BRANCH: "<{ branch }>"
      <{- shared(job, "check-newest", CHECK_NEWEST) }>
{%- else if waits_for_parts %}
      - name: Wait for the apply of an earlier run
        env:
          TOKEN: ${{ github.token }}
          APPLY: "Apply <{ job.environment.name }>: "
          BRANCH: "<{ branch }>"
      <{- shared(job, "wait-for-parts", WAIT_FOR_PARTS) }>
{%- endif %}
{#- The first job defines anchors for the others. actionlint refuses an anchor that nothing uses. #}
{%- if loop.first %}
      - &checkout
        uses: actions/checkout@v6
        with:
          persist-credentials: false
      - &install
        name: Install the tools
        env:
          STACK_ARCHIVE_URL: ${{ secrets.STACK_ARCHIVE_URL || vars.STACK_ARCHIVE_URL }}
          STACK_ARCHIVE_SHA256: ${{ vars.STACK_ARCHIVE_SHA256 }}
        run: |
          <{- quoting::block(scripts::install(spec), 10) }>
          echo "$bin" >> "$GITHUB_PATH"
{%- else %}
      - *checkout
      - *install
{%- endif %}
{%- if job.is_apply() %}
      - uses: actions/download-artifact@v8
        with:
          name: "<{ spec.name }>-<{ job.plan }>"
          path: ${{ runner.temp }}
{%- endif %}
      - name: Run stack
        id: stack
{%- if !spec.inputs.is_empty() && loop.first %}
        env: &inputs
  {#- GitHub passes an unset secret as an empty one. The script exports only those that are set. #}
  {%- for input in spec.inputs %}
          GIVEN_<{ input.name }>: ${{ {% if !input.secret %}vars.<{ input.name }> || {% endif %}secrets.<{ input.name }> }}
  {%- endfor %}
{%- else if !spec.inputs.is_empty() %}
        env: *inputs
{%- endif %}
        run: |
          <{- quoting::block(self.run_script(job), 10) }>
{%- if job.purpose == Purpose::Plan %}
      - uses: actions/upload-artifact@v7
        with:
          name: "<{ spec.name }>-<{ job.plan }>"
          path: ${{ runner.temp }}/stack.plan
          if-no-files-found: error
          overwrite: true
          retention-days: 30
{%- else if job.purpose == Purpose::Review %}
      - name: Comment on the pull request
        if: ${{ !cancelled() }}
        env:
          TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
          MARKER: "<{ job.marker(spec) }>"
  {%- if loop.first %}
        run: {% if spec.requirements.environments.len() > 1 %}&comment {% endif %}|
          <{- quoting::block(scripts::comment(spec), 10) }>
          comment "$MARKER" "$RUNNER_TEMP/comment.md"
  {%- else %}
        run: *comment
  {%- endif %}
{%- endif %}
{% endfor %}
