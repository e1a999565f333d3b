#!/bin/bash
# The recipe for GitHub Actions. Its own commands run as a user who has sudo and no user namespaces.
# shellcheck source=tools/container/common.sh
. tools/container/common.sh

workflow=packaging/github-actions/grade.yml
actionlint "$workflow"
job=$(/usr/bin/python3 -c 'import json, sys, yaml; print(json.dumps(yaml.safe_load(sys.stdin)["jobs"]["grade"]))' < $workflow)
jq -r '.steps[1].run' <<< "$job" > "$work/install.sh"
jq -r '.steps[2].run' <<< "$job" > "$work/grade.sh"
package=$(tools/deb.sh --binary "$work/skep" --out "$work")

mkdir "$work/empty"
build runner "$work/empty" <<END
FROM $base
RUN apt-get update && apt-get install -y --no-install-recommends curl sudo
RUN useradd -m runner && echo 'runner ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/runner
USER runner
END
# The limit is that of podman's own user namespace.
podman unshare sh -c 'echo 0 > /proc/sys/user/max_user_namespaces'
podman run --detach --name runner --network host --volume "$work:/shared:ro" \
  --workdir "/shared/source/$course" --env RUNNER_TEMP=/tmp \
  --env "SKEP_ISOLATION=$(jq -r .env.SKEP_ISOLATION <<< "$job")" \
  --env "SKEP_DEB_URL=file:///shared/${package##*/}" \
  --env "SKEP_DEB_SHA256=$(sha256sum "$package" | cut -d ' ' -f 1)" runner sleep infinity

podman exec runner bash -e /shared/install.sh
(! podman exec runner skep exec --cold --isolation namespaces true 2>&1) | has namespace
(! podman exec runner bash -e /shared/grade.sh) | has '2 passed, 1 failed'
podman rm --force --time 0 runner
podman system migrate
