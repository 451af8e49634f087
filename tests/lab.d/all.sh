# Source this to get every function of the lab. It starts nothing.
# shellcheck source-path=tests/lab.d

shopt -s inherit_errexit
PATH=$PATH:/usr/sbin:/sbin
lab_parts=$(dirname "$(realpath "${BASH_SOURCE[0]}")")

source "$lab_parts/settings.sh"
source "$lab_parts/common.sh"
source "$lab_parts/host.sh"
source "$lab_parts/downloads.sh"
source "$lab_parts/images.sh"
source "$lab_parts/disks.sh"
source "$lab_parts/cgroups.sh"
source "$lab_parts/access.sh"
source "$lab_parts/client.sh"
source "$lab_parts/lifecycle.sh"
source "$lab_parts/packages.sh"
source "$lab_parts/prove.sh"
source "$lab_parts/edits.sh"
source "$lab_parts/certificates.sh"
source "$lab_parts/rollback.sh"
source "$lab_parts/route.sh"
source "$lab_parts/restore.sh"
source "$lab_parts/each-node.sh"
source "$lab_parts/fleet.sh"
