# shellcheck shell=bash
# Sourced by the other scripts.

# append_to NAME adds its input to the file that GitHub names in that variable. Anywhere else it prints it.
append_to() {
  if [[ -n ${!1:-} ]]; then cat >>"${!1}"; else cat; fi
}
