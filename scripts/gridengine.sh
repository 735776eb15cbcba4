#!/usr/bin/env bash
# Runs a command with a real single-node Grid Engine that listens on loopback only, and stops it afterwards:
#   scripts/gridengine.sh python3 scripts/dev.py test
# Needs root, and Debian's gridengine-master, gridengine-exec, gridengine-client and iproute2.
# The command has no network but loopback. To have Slurm too, put scripts/slurm.sh after this script, not before it.
set -euo pipefail

# The daemons bind to every address that there is, so they get a network in which there is only loopback.
if [ "${1-}" != --inside ]; then
  exec unshare --net --uts bash "$0" --inside "$@"
fi
shift
ip link set lo up
ip address add 127.0.0.2/8 dev lo # with 127.0.0.1 alone, the resolver tells Slurm that there is no IPv4
hostname localhost

programs=/usr/lib/gridengine shared=/usr/share/gridengine
state=$(mktemp -d /var/tmp/kaldicheck-gridengine.XXXXXX)
chmod 755 "$state"
export SGE_ROOT=$state SGE_CELL=default SGE_QMASTER_PORT=6444 SGE_EXECD_PORT=6445

daemons=()
stop() {
  if ((${#daemons[@]})); then
    timeout 5 qdel -u '*' &> /dev/null || :
    for _ in {1..25}; do [ -z "$(timeout 2 qstat -u '*' 2> /dev/null)" ] && break || sleep 0.2; done
    { kill -KILL "${daemons[@]}" || : && wait; } 2> /dev/null # they have no state that is worth saving
  fi
  rm -rf "$state"
}
trap stop EXIT

# with NAME VALUE...: the settings on stdin, with these in place of theirs.
with() {
  local edits=()
  while (($#)); do
    edits+=(-e "s|^$1[[:space:]].*|$1 $2|")
    shift 2
  done
  sed "${edits[@]}"
}

mkdir -p "$state"/{default/common,spool,master/job_scripts,node}
ln -s /var/lib/gridengine/{bin,lib,util,utilbin} "$state"
echo localhost > "$state/default/common/act_qmaster"
with admin_user none spooling_params "$state/spool" qmaster_spool_dir "$state/master" \
  < $shared/default-bootstrap > "$state/default/common/bootstrap"
with execd_spool_dir "$state/node" mailer /bin/true min_uid 0 min_gid 0 login_shells none load_report_time 00:00:02 \
  < $shared/default-configuration > "$state/configuration"
{
  $programs/spoolinit berkeleydb libspoolb "$state/spool" init
  $programs/spooldefaults configuration "$state/configuration"
  $programs/spooldefaults complexes $shared/util/resources/centry
  $programs/spooldefaults usersets $shared/util/resources/usersets
  $programs/spooldefaults managers root
} > "$state/setup.log"

start() {
  SGE_ND=1 setsid "$programs/$1" < /dev/null > "$state/$1.log" 2>&1 & # SGE_ND: stay in the foreground
  daemons+=($!)
}

# await WHAT COMMAND...
await() {
  for _ in {1..300}; do "${@:2}" &> /dev/null && return || sleep 0.2; done
  tail "$state"/*.log >&2
  echo "gridengine.sh: the $1 did not come up" >&2
  exit 1
}

# configure OPTION: qconf takes these settings from a file only.
configure() {
  cat > "$state/settings"
  qconf "$1" "$state/settings" >> "$state/setup.log" 2>&1 || { tail "$state/setup.log" >&2 && return 1; }
}

is_queue_up() { [ -n "$(qselect)" ] && ! qselect -qs u; }

start sge_qmaster
await master qconf -sh
qconf -as localhost >> "$state/setup.log" 2>&1
qconf -ssconf | with schedule_interval 0:0:2 flush_submit_sec 1 flush_finish_sec 1 | configure -Msconf
# queue.pl's default configuration asks for ram_free with --mem, and for smp with --num-threads.
{ qconf -sc && echo "ram_free ram_free MEMORY <= YES NO 0 0"; } | configure -Mc
printf '%s\n' "pe_name smp" "slots 8" "user_lists NONE" "xuser_lists NONE" "start_proc_args NONE" \
  "stop_proc_args NONE" 'allocation_rule $pe_slots' "control_slaves FALSE" "job_is_first_task TRUE" \
  "urgency_slots min" "accounting_summary FALSE" "qsort_args NONE" | configure -Ap
qconf -sq | with qname all.q hostlist localhost slots 8 load_thresholds NONE pe_list smp \
  complex_values ram_free=8G | configure -Aq
start sge_execd
await node is_queue_up
KALDICHECK_TEST_GRIDENGINE=1 "$@"
