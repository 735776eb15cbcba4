#!/usr/bin/env bash
# Runs a command with a real single-node Slurm that listens on loopback only, and stops that Slurm afterwards:
#   scripts/slurm.sh python3 scripts/dev.py test
# Needs root, and Debian's slurm-wlm and munge.
set -euo pipefail

# Slurm binds to whatever the host's name resolves to, so the command gets a name of its own that means loopback.
if [ "$(hostname)" != localhost ]; then
  exec unshare --uts bash -c 'hostname localhost && exec bash "$@"' bash "$0" "$@"
fi

state=$(mktemp -d /var/tmp/kaldicheck-slurm.XXXXXX)
chmod 755 "$state"
mkdir "$state/controller" "$state/node"
export SLURM_CONF=$state/slurm.conf
port=$((20000 + $$ % 5000 * 2))
cat > "$SLURM_CONF" <<END
ClusterName=kaldicheck
SlurmUser=root
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$state/munge
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/controller.pid
SlurmdPidFile=$state/node.pid
MailProg=/bin/true
ProctrackType=proctrack/pgid
MinJobAge=2
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8 RealMemory=8000
PartitionName=shared Nodes=ALL Default=YES State=UP
END

daemons=()
stop() {
  timeout 5 scancel --partition shared 2> /dev/null || :
  for _ in {1..25}; do [ -z "$(timeout 2 squeue --noheader 2> /dev/null)" ] && break || sleep 0.2; done
  kill "${daemons[@]}" 2> /dev/null || :
  wait
  rm -rf "$state"
}
trap stop EXIT

mungekey --create --keyfile "$state/key"
munged --foreground --origin=127.0.0.1 --socket "$state/munge" --key-file "$state/key" \
  --pid-file "$state/munge.pid" --seed-file "$state/seed" > "$state/munge.log" 2>&1 &
daemons+=($!)
for _ in {1..50}; do [ -S "$state/munge" ] || sleep 0.1; done
for daemon in slurmctld slurmd; do
  setsid $daemon -D > "$state/$daemon.log" 2>&1 &
  daemons+=($!)
done
for _ in {1..100}; do
  if [ "$(sinfo --noheader --format %T 2> /dev/null)" = idle ]; then
    KALDICHECK_TEST_SLURM=1 "$@"
    exit
  fi
  sleep 0.2
done
tail "$state"/*.log >&2
echo "slurm.sh: the node did not come up" >&2
exit 1
