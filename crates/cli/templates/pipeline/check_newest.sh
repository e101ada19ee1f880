plans=$(curl -fsS --retry 3 -H "Authorization: Bearer $TOKEN" \
  "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/actions/artifacts?name=$PLAN&per_page=100")
later=$(printf %s "$plans" | jq --arg branch "$BRANCH" --argjson me "$GITHUB_RUN_ID" \
  '[.artifacts[].workflow_run | select(.head_branch == $branch and .head_repository_id == .repository_id and .id > $me).id] | max // empty')
if [ -n "$later" ]; then
  echo "The later run $later has planned this environment, so this run's plan is not applied. Apply that one." >&2
  exit 1
fi
