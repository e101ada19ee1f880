api() { curl -fsS --retry 3 -H "
  {%- if on_github %}Authorization: Bearer $TOKEN{% else %}PRIVATE-TOKEN: $STACK_GITLAB_TOKEN{% endif -%}
" -H 'Content-Type: application/json' "$@"; }
comment() { # MARKER FILE
  [ -s "$2" ] || echo "The plan failed before it began: see the job's log." > "$2"
  jq -Rs --arg marker "$1" '{body: ($marker + "\n" + .)}' "$2" > "$2.json"
{%- if on_github %}
  list="$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues/$NUMBER/comments"
  me='github-actions[bot]'
{%- else %}
  list="$CI_API_V4_URL/projects/$CI_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
  me=$(api "$CI_API_V4_URL/user" | jq -r .username)
{%- endif %}
  page=0 id='' found=''
  while [ -z "$id" ] && [ "$found" != '[]' ]; do
    page=$((page + 1))
    found=$(api "$list?per_page=100&page=$page")
    found=$(printf %s "$found" | jq -c .)
    id=$(printf %s "$found" | jq --arg marker "$1" --arg me "$me" \
      'map(select({% if on_github %}.user.login{% else %}.author.username{% endif %} == $me and (.body | startswith($marker))))[0].id // empty')
  done
  if [ -n "$id" ]; then
{%- if on_github %}
    api -o /dev/null -d "@$2.json" -X PATCH "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues/comments/$id"
{%- else %}
    api -o /dev/null -d "@$2.json" -X PUT "$list/$id"
{%- endif %}
  else
    api -o /dev/null -d "@$2.json" "$list"
  fi
}
