#!/bin/bash
# The recipe for Gradescope, laid out as Gradescope does, and run as the container's root.
# shellcheck source=tools/container/common.sh
. tools/container/common.sh

mkdir "$work/autograder"
cp -r packaging/gradescope/* "$course/tests" "$work/skep" "$work/autograder"
build gradescope "$work/autograder" <<END
FROM $base
COPY . /autograder/source
RUN mkdir /autograder/results && cp /autograder/source/run_autograder /autograder
RUN bash /autograder/source/setup.sh
END

# Prints the autograder's exit code and the marks, for the sample submission.
grade() {
  podman run --rm --network none --volume "$work/source/$course/src:/autograder/submission:ro" "$@" \
    gradescope sh -c '/autograder/run_autograder >&2; echo $?; cat /autograder/results/results.json || :' |
    jq -cs '[.[0], (.[1].tests // [] | map(.score)), .[1].score]'
}

podman run --rm --network none gradescope ls /root/.cache/skep/archives | has .
grade | has '^\[0,\[1,1,0\],'
# A machine on which no cell can be made gives no mark.
jq '.syscalls[].names -= ["landlock_create_ruleset"]' /usr/share/containers/seccomp.json > "$work/old.json"
grade --security-opt "seccomp=$work/old.json" | has '^\[1,\[\],null\]$'
