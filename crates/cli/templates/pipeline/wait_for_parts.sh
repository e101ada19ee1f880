api() { curl -fsS --retry 3 -H "Authorization: Bearer $TOKEN" "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/actions/$1"; }
workflow=$(api "runs/$GITHUB_RUN_ID" | jq -e .workflow_id)
runs=$(api "workflows/$workflow/runs?branch=$BRANCH&per_page=100" | jq --argjson me "$GITHUB_RUN_ID" \
  '.workflow_runs[] | select(.id < $me and .status != "completed").id')
for run in $runs; do
  # No job runs for a moment between two parts, so it takes three looks to be sure.
  quiet=0
  while [ "$quiet" -lt 3 ]; do
    running=$(for page in 1 2 3; do api "runs/$run/jobs?per_page=100&page=$page"; done |
      jq -r --arg name "$APPLY" '.jobs[] | select(.status == "in_progress" and (.name | startswith($name))).name')
    if [ -n "$running" ]; then quiet=0; echo "Run $run is at: $running"; else quiet=$((quiet + 1)); fi
    sleep 20
  done
done
