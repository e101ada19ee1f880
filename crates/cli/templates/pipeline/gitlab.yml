{%- macro branch() -%}
  {% if let Some(name) = spec.branch %}"<{ name }>"{% else %}$CI_DEFAULT_BRANCH{% endif %}
{%- endmacro -%}

{% include "pipeline/header.yml" %}

.<{ spec.name }>-job:
  stage: deploy
  image: "<{ spec.args.image.as_deref().unwrap_or("debian:stable-slim") }>"
  interruptible: false
  {#- An ID token expires with this, and after five minutes without it. #}
  timeout: <{ self.timeout() }> minutes
{%- if !spec.args.runner.is_empty() %}
  tags: <{ quoting::list(spec.args.runner) }>
{%- endif %}
{%- if let Some(audience) = spec.args.oidc %}
  id_tokens:
    STACK_ID_TOKEN:
      aud: "<{ audience }>"
{%- endif %}
  before_script:
    - |
      set -e
      if [ -z "$(command -v curl)" ] || [ -z "$(command -v jq)" ] || [ -z "$(command -v git)" ] || [ -z "$(command -v unzip)" ]; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends ca-certificates curl git jq unzip
      fi
      <{- quoting::block(scripts::install(spec), 6) }>
      mkdir -p <{ ARTIFACTS }>
{%- if spec.args.oidc.is_some() %}
      STACK_ID_TOKEN_FILE=$(mktemp)
      export STACK_ID_TOKEN_FILE
      printf %s "$STACK_ID_TOKEN" > "$STACK_ID_TOKEN_FILE"
{%- endif %}
      <{- quoting::block(scripts::setup(spec), 6) }>

.<{ spec.name }>-comment:
  script:
    - &comment |
      <{- quoting::block(scripts::comment(spec), 6) }>
{%- for (job, wait_jobs) in jobs %}
{%- for wait_job in wait_jobs %}

<{ wait_job.id }>:
  extends: .<{ spec.name }>-job
  rules:
    - if: $CI_PIPELINE_SOURCE != "schedule" && $CI_COMMIT_BRANCH == <{ branch() }>
  needs: <{ quoting::list(wait_job.needs) }>
  variables:
    GIT_STRATEGY: none
  before_script: []
  script: ["true"]
{%- endfor %}

<{ job.id }>:
  extends: .<{ spec.name }>-job
  rules:
{%- match job.purpose %}
{%- when Purpose::Review %}
    {#- A merge request from a fork must not run with this project's variables. #}
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID && $CI_MERGE_REQUEST_TARGET_BRANCH_NAME == <{ branch() }>
{%- when Purpose::Drift %}
    - if: $CI_PIPELINE_SOURCE == "schedule" && $CI_COMMIT_BRANCH == <{ branch() }>
{%- when Purpose::Plan | Purpose::Apply(_) %}
    - if: $CI_PIPELINE_SOURCE != "schedule" && $CI_COMMIT_BRANCH == <{ branch() }>
{%- endmatch %}
{%- if job.needs_approval %}
      when: manual
      allow_failure: false
{%- endif %}
  environment:
    name: "<{ job.credentials() }>"
{%- if job.is_apply() %}
    {#- Only the first apply job starts a deployment, so that the whole plan takes one approval. #}
    action: {% if job.is_first_apply() %}start{% else %}access{% endif %}
  needs: ["<{ job.plan }>"{% for id in job.after %}, "<{ id }>"{% endfor %}]
{%- else %}
    action: prepare
{%- endif %}
{%- if let Some(turn) = job.turn(spec) %}
  resource_group: "<{ turn }>"
{%- else if job.is_apply() %}
  resource_group: <{ job.id }>
{%- endif %}
{%- if job.purpose == Purpose::Review %}
  variables:
    STACK_CODE_QUALITY: $CI_PROJECT_DIR/<{ ARTIFACTS }>/code-quality.json
{%- endif %}
  script:
{%- if job.purpose == Purpose::Review %}
    - *comment
{%- endif %}
    - |
      <{- quoting::block(self.run_script(job), 6) }>
{%- if job.purpose == Purpose::Review || job.purpose == Purpose::Plan %}
  artifacts:
    paths: [<{ self::artifact(job) }>]
    expire_in: 30 days
{%- endif %}
{%- if job.purpose == Purpose::Review %}
    when: always
    reports:
      codequality: <{ ARTIFACTS }>/code-quality.json
{%- endif %}
{%- endfor %}

