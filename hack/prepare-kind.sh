#!/usr/bin/env bash
# Gives one of GitHub's Ubuntu runners what `--cluster kind --node-image build` needs. Any other machine is left as it is.
set -euo pipefail

if [[ ${RUNNER_ENVIRONMENT:-} != github-hosted || ${RUNNER_OS:-} != Linux ]]; then
  echo "This is no Linux runner of GitHub's, so it is left as it is. plumbline doctor says what it lacks." >&2
  exit 0
fi
sudo apt-get update
sudo apt-get install --yes mmdebstrap debian-archive-keyring uidmap
# mmdebstrap works in a user namespace, which Ubuntu restricts from 24.04.
sudo sysctl --ignore fs.inotify.max_user_instances=1024 kernel.apparmor_restrict_unprivileged_userns=0
